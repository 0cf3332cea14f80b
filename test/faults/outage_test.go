//go:build faults && linux

package faults

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

func TestRedisIsUnreachable(t *testing.T) {
	eachManner(t, func(t *testing.T, s *scene, how manner) {
		a := s.newRemoteApp(outagePolicies(t))
		rideOutOutage(t, a, func() func() { return cutOff(t, how, a.host) })
	})
}

func TestRedisIsFrozen(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		rideOutOutage(t, s.newApp(outagePolicies(t)), func() func() {
			for _, server := range s.rig.Servers {
				server.Freeze()
			}
			return func() {
				for _, server := range s.rig.Servers {
					server.Thaw()
				}
			}
		})
	}, sentinel, cluster)
}

func TestRepliesAreLost(t *testing.T) {
	t.Parallel()
	for _, toxic := range []string{"timeout", "reset_peer"} {
		t.Run(toxic, func(t *testing.T) {
			on(t, func(t *testing.T, s *scene) {
				proxy := startProxy(t, s.primary.Addr)
				a := s.newApp(outagePolicies(t), "--redis=redis://"+proxy.Listen)
				rideOutOutage(t, a, func() func() { return proxy.poison(toxic) })
			}, single)
		})
	}
}

// outagePolicies returns a flag for policies that are named after their on_error.
func outagePolicies(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "policies.yaml")
	must(t, os.WriteFile(path, []byte(`policies:
  deny:  {limits: [{limit: 1, window: 1h}], on_error: deny}
  allow: {limits: [{limit: 1, window: 1h}], on_error: allow}
  local: {limits: [{limit: 1, window: 1h}], on_error: local}
`), 0o600))
	return "--policies=" + path
}

func rideOutOutage(t *testing.T, a *app, begin func() (end func())) {
	held, tried := a.scene.newName(), a.scene.newName()
	lease, meter := a.take(held), a.startMeter()
	granted := a.queue(held)
	counted := meter.allowed.Load()
	if a.scene.replica != nil {
		// A Cluster that wakes from a long freeze may fail over.
		a.scene.awaitReplicated(a.scene.primary)
	}

	end := begin()
	began := time.Now()
	_, err := a.try(tried, client.TTL(longTTL))
	wantError(t, "a lock", err, client.ErrUnavailable)
	_, err = a.Check(t.Context(), a.scene.newRate(1))
	wantError(t, "a check", err, client.ErrUnavailable)
	for policy, answers := range map[string][]bool{"deny": {false, false}, "allow": {true, true}, "local": {true, false}} {
		for _, allowed := range answers {
			if d, err := a.Check(t.Context(), client.Rate{Key: "k", Policy: policy}); err != nil || !d.Degraded || d.Allowed != allowed {
				t.Fatalf("on_error %s: got %+v and error %v, want degraded and allowed %t", policy, d, err, allowed)
			}
		}
	}
	wantLapsed(t, lease, began)

	end()
	granted()
	a.take(tried) // The try that failed left no lock behind.
	meter.awaitMore()
	meter.wantAtLeast(counted)
}
