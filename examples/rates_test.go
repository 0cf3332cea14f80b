package examples

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

// startWithPolicies starts an example, and a sidecar with the example's policy file.
func startWithPolicies(t *testing.T, example string, flag string) *program {
	t.Helper()
	s := startSidecar(t, "--policies="+filepath.Join(example, "policies.yaml"))
	return start(t, s.env(), filepath.Join(binDir, example), flag)
}

func TestServicesDenyTheSixthRequest(t *testing.T) {
	t.Parallel()
	for example, c := range map[string]struct {
		method, path, body string
		status             int
	}{
		"quotas": {http.MethodGet, "/forecast", "", http.StatusOK},
		"login":  {http.MethodPost, "/login", "user=ada&password=guess", http.StatusUnauthorized},
	} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			addr := startWithPolicies(t, example, "-addr=127.0.0.1:0").await(`listening on (\S+)\n`)
			for i := range 6 {
				request, err := http.NewRequestWithContext(t.Context(), c.method, "http://"+addr+c.path, strings.NewReader(c.body))
				must(t, err)
				request.Header = http.Header{"X-Api-Key": {"free-key"}, "Content-Type": {"application/x-www-form-urlencoded"}}
				reply, err := http.DefaultClient.Do(request)
				must(t, err)
				must(t, reply.Body.Close())
				if i == 5 {
					c.status = http.StatusTooManyRequests
				}
				if retry := reply.Header.Get("Retry-After"); reply.StatusCode != c.status || (retry != "") != (i == 5) {
					t.Fatalf("request %d: got %s and Retry-After %q, want %d", i+1, reply.Status, retry, c.status)
				}
			}
		})
	}
}

func TestWorker(t *testing.T) {
	t.Parallel()
	startWithPolicies(t, "worker", "-jobs=8").expectExit(0, "job 8 cost 100 tokens")
}
