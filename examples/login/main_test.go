package main

import (
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client/clienttest"
)

//go:embed policies.yaml
var policies string

const right, wrong = "open-sesame", "guess"

type site struct {
	*clienttest.Sidecar
	t *testing.T
}

func newSite(t *testing.T) site { return site{clienttest.New(t, clienttest.Policies(policies)), t} }

// login comes from the host with this number.
func (s site) login(host int, user, password string) int {
	fields := url.Values{"user": {user}, "password": {password}}
	request := httptest.NewRequestWithContext(s.t.Context(), http.MethodPost, "/login", strings.NewReader(fields.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.RemoteAddr = fmt.Sprintf("192.0.2.%d:9", host)
	reply := httptest.NewRecorder()
	form{s.Client}.ServeHTTP(reply, request)
	return reply.Code
}

func (s site) expect(host int, user, password string, wantStatus int) {
	s.t.Helper()
	if got := s.login(host, user, password); got != wantStatus {
		s.t.Fatalf("%q with %q: got %d, want %d", user, password, got, wantStatus)
	}
}

func TestGuessesSentAtOnceLockTheAccount(t *testing.T) {
	s := newSite(t)
	var verified atomic.Int64
	var guessers sync.WaitGroup
	for host := range 30 {
		guessers.Go(func() {
			if s.login(host, "Ada", wrong) == http.StatusUnauthorized {
				verified.Add(1)
			}
		})
	}
	if guessers.Wait(); verified.Load() != 5 {
		t.Errorf("%d guesses were verified, want 5", verified.Load())
	}
	s.Advance(14 * time.Minute)
	s.expect(99, "ada", right, http.StatusTooManyRequests)
	s.Advance(time.Minute)
	s.expect(99, "ada", right, http.StatusOK)
}

func TestASuccessForgivesTheAccountsTypos(t *testing.T) {
	s := newSite(t)
	for range 3 {
		for range 4 {
			s.expect(1, "ada", wrong, http.StatusUnauthorized)
		}
		s.expect(1, "ada", right, http.StatusOK)
	}
}

func TestGuessingAtManyAccountsLocksTheAddress(t *testing.T) {
	s := newSite(t)
	for i := range 20 {
		s.expect(1, "ada", right, http.StatusOK) // neither counts nor clears
		s.expect(1, fmt.Sprint("user-", i), wrong, http.StatusUnauthorized)
	}
	s.expect(1, "another", wrong, http.StatusTooManyRequests)
	s.expect(2, "ada", right, http.StatusOK)
}

func TestNoLoginInAnOutageOrWithABadName(t *testing.T) {
	s := newSite(t)
	s.expect(1, "\xff", right, http.StatusUnauthorized)
	for _, user := range []string{"", strings.Repeat("a", 2000)} {
		s.expect(1, user, right, http.StatusBadRequest)
	}
	s.SetUnavailable(true)
	s.expect(1, "ada", right, http.StatusServiceUnavailable)
}
