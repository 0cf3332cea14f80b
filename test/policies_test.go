package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

const (
	policyCheck = `{"key":"k","policy":"api"}`
	// badPolicies has no unit on line 3.
	badPolicies = "policies:\n  api:\n    limits: [{limit: 9, window: 60}]\n"
)

func onePolicy(limit int64) string {
	return fmt.Sprintf("policies: {api: {limits: [{limit: %d, window: 1h}]}}", limit)
}

func (d door) limitInForce(t *testing.T) int64 {
	t.Helper()
	return decode[decision](t, d.post(t, peekPath, policyCheck), http.StatusOK).Limit
}

func (d door) awaitLimit(t *testing.T, limit int64) {
	t.Helper()
	redistest.Eventually(t, fmt.Sprint("a limit of ", limit), func() bool { return d.limitInForce(t) == limit })
}

type policiesInForce struct {
	Policies    map[string]any
	ReloadError string `json:"reload_error"`
}

func (d door) policies(t *testing.T) policiesInForce {
	t.Helper()
	return decode[policiesInForce](t, d.get(t, policiesPath), http.StatusOK)
}

func TestPoliciesAreShown(t *testing.T) {
	t.Parallel()
	const shared = "  shared: {limits: [{limit: 0, window: 10ms}], on_error: local, namespace: all}"
	s := fleetOn(t, "embedded").start(t, "--policies="+fileWith(t, ratePolicies+shared))
	var want policiesInForce
	must(t, json.Unmarshal([]byte(`{"policies": {
		"api": {
			"limits": [{"limit":2,"window_ms":3600000}, {"limit":10,"window_ms":7200000}],
			"plans": {"pro": [{"limit":5,"window_ms":3600000}]},
			"overrides": [{"key":"tenant","limits":[{"limit":7,"window_ms":3600000}]}, {"key":"staff-*","unlimited":true}],
			"on_error":"error", "shadow":false
		},
		"login": {"limits":[{"limit":1,"window_ms":3600000}], "on_error":"error", "shadow":false, "block_for_ms":18000000},
		"trial": {"limits":[{"limit":1,"window_ms":3600000}], "on_error":"error", "shadow":true},
		"shared": {"limits":[{"limit":0,"window_ms":10}], "on_error":"local", "shadow":false, "namespace":"all"}
	}}`), &want))
	if got := s.policies(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNoPolicyFile(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "embedded").start(t)
	wantEqual(t, "policies", len(s.policies(t).Policies), 0)
	s.post(t, checkPath, policyCheck).wantError(t, http.StatusBadRequest, "unknown_policy", `"api"`, "--policies")
}

func TestPolicyChangeKeepsUsageAndReachesWaiters(t *testing.T) {
	t.Parallel()
	path := fileWith(t, onePolicy(1))
	s := fleetOn(t, "embedded").start(t, "--policies="+path)
	api, one := ratesByHTTP(t, s), byPolicy("api", "k")
	api.fill(t, one)
	waiter := api.queue(t.Context(), t, checkCall(waiting(one, dayMillis)), one, 1)
	must(t, os.WriteFile(path, []byte(onePolicy(5)), 0o600))
	wantEqual(t, "the reply", summaryOf(waiter.await(t, "the new limit")), "allowed 2+3/5 charged")
}

func TestPoliciesFollowAConfigMap(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// As a kubelet does: the file's own link never changes.
	publish := func(limit int64) {
		version := fmt.Sprint("..version", limit)
		must(t, os.Mkdir(filepath.Join(dir, version), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, version, "policies.yaml"), []byte(onePolicy(limit)), 0o600))
		must(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
		must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		must(t, os.RemoveAll(filepath.Join(dir, fmt.Sprint("..version", limit-1))))
	}
	publish(1)
	path := filepath.Join(dir, "policies.yaml")
	must(t, os.Symlink("..data/policies.yaml", path))
	s := fleetOn(t, "embedded").start(t, "--policies="+path)
	wantEqual(t, "limit", s.limitInForce(t), 1)
	publish(2)
	s.awaitLimit(t, 2)
}

func TestBadPolicyFile(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]struct{ content, place, mention string }{
		"a window with no unit": {badPolicies, ":3:", "window"},
		"empty":                 {"", "", "empty"},
	} {
		t.Run(name+"/stops the start", func(t *testing.T) {
			path := fileWith(t, bad.content)
			output := wantExit(t, exitUsage, nil, serveArgs("--redis=embedded", "--policies="+path)...)
			wantMention(t, output, "--policies", path+bad.place)
			wantMention(t, strings.ReplaceAll(output, path, ""), bad.mention)
		})
		t.Run(name+"/is kept out", func(t *testing.T) {
			t.Parallel()
			path := fileWith(t, onePolicy(1))
			s := fleetOn(t, "embedded").start(t, "--policies="+path)
			must(t, os.Rename(fileWith(t, bad.content), path))
			redistest.Eventually(t, "the refusal to show", func() bool { return s.policies(t).ReloadError != "" })
			shown := s.policies(t)
			wantMention(t, shown.ReloadError, path+bad.place)
			wantMention(t, strings.ReplaceAll(shown.ReloadError, path, ""), bad.mention)
			wantEqual(t, "policies", len(shown.Policies), 1)
			wantEqual(t, "limit", s.limitInForce(t), 1)
			redistest.Eventually(t, "the refusal to be logged", func() bool {
				_, logged, _ := strings.Cut(s.Log(), "policy file refused")
				return strings.Contains(logged, path+bad.place)
			})

			must(t, os.Rename(fileWith(t, onePolicy(2)), path))
			s.awaitLimit(t, 2)
			redistest.Eventually(t, "the refusal to go", func() bool { return s.policies(t).ReloadError == "" })
		})
	}
}
