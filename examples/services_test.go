package examples

import (
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/pkg/client"
)

func TestPayments(t *testing.T) {
	t.Parallel()
	s := startSidecar(t)
	addr := start(t, s.env(), filepath.Join(binDir, "payments"), "-addr=127.0.0.1:0").await(`listening on (\S+)\n`)
	expectPayment := func(wantStatus int) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+addr+"/pay", nil)
		must(t, err)
		request.Header.Set("X-User", "user-7")
		reply, err := http.DefaultClient.Do(request)
		must(t, err)
		defer reply.Body.Close()
		if reply.StatusCode != wantStatus {
			t.Fatalf("got %s, want %d", reply.Status, wantStatus)
		}
	}

	expectPayment(http.StatusOK)
	_, err := s.client.TryLock(t.Context(), client.Key("pay", "user-7"))
	must(t, err)
	expectPayment(http.StatusConflict)
	s.Kill()
	expectPayment(http.StatusServiceUnavailable)
}

func TestLeaderHandsOver(t *testing.T) {
	t.Parallel()
	const election = "scheduler"
	for name, depose := range map[string]func(*testing.T, *sidecar, *program){
		"when stopped": func(t *testing.T, _ *sidecar, leader *program) {
			must(t, leader.Signal(syscall.SIGTERM))
			leader.expectExit(0, "stepping down")
		},
		"when killed": func(_ *testing.T, _ *sidecar, leader *program) { leader.Kill() },
		"when broken, and campaigns again": func(t *testing.T, s *sidecar, leader *program) {
			_, err := s.client.Break(t.Context(), election)
			must(t, err)
			leader.await("stepping down")
			leader.await("the leader is b")
			redistest.Eventually(t, "a to campaign again", func() bool { return s.inspect(election).Waiters == 1 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSidecar(t)
			awaitTerm := func(p *program) int64 {
				token, err := strconv.ParseInt(p.await(`leading with token (\d+)\n`), 10, 64)
				must(t, err)
				return token
			}
			a := start(t, s.env(), filepath.Join(binDir, "leader"), "-name=a")
			firstToken := awaitTerm(a)
			b := start(t, s.env(), filepath.Join(binDir, "leader"), "-name=b")
			b.await("the leader is a")
			redistest.Eventually(t, "b to campaign", func() bool { return s.inspect(election).Waiters == 1 })
			if strings.Contains(b.output(), "leading") {
				t.Fatal("both instances lead")
			}

			depose(t, s, a)
			if token := awaitTerm(b); token <= firstToken {
				t.Errorf("b leads with token %d, want more than a's %d", token, firstToken)
			}
			b.await("the leader is b")
		})
	}
}
