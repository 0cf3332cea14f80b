package test

import (
	"net/http"
	"testing"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
)

func TestServesBeforeRedisIsThere(t *testing.T) {
	t.Parallel()
	rig := deadRedis(t)
	s := startCutOff(t, rig)
	s.ops.get(t, "/healthz").wantStatus(t, http.StatusOK)
	s.ops.get(t, "/readyz").wantStatus(t, http.StatusOK)
	s.post(t, checkPath, roomyCheck).wantError(t, http.StatusServiceUnavailable, "unavailable", "Redis")
	s.post(t, acquirePath, `{"name":"job","ttl":"1h"}`).wantError(t, http.StatusServiceUnavailable, "unavailable", "Redis")
	s.post(t, acquirePath, `{"name":"job","ttl":"1h","wait":"20ms"}`).wantError(t, http.StatusServiceUnavailable, "unavailable", "Redis")

	must(t, rig.Servers[0].Restart())
	redistest.Eventually(t, "a check to pass", func() bool { return s.post(t, checkPath, roomyCheck).status == http.StatusOK })
	s.post(t, acquirePath, `{"name":"job","wait":"20s"}`).wantStatus(t, http.StatusOK)
}

func TestYoungRedisCountsButGrantsNothing(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t, "--restart-grace=1d")
	s.post(t, acquirePath, `{"name":"job"}`).wantError(t, http.StatusServiceUnavailable, "unavailable", "--restart-grace", "for another")
	s.post(t, checkPath, roomyCheck).wantStatus(t, http.StatusOK)

	fleetOn(t, "embedded").start(t, "--restart-grace=1d").hold(t, "job")
}

func TestRedisThatEvictsCountsButGrantsNothing(t *testing.T) {
	t.Parallel()
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{Args: []string{"--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"}})
	s := newFleet(t, rig.URL).start(t)
	s.post(t, acquirePath, `{"name":"job"}`).wantError(t, http.StatusInternalServerError, "misconfigured", "volatile-lru", "--allow-eviction")
	s.post(t, checkPath, roomyCheck).wantStatus(t, http.StatusOK)
}

func TestOpsAddressServesOnlyItsProbes(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "embedded").start(t)
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			if isProbe(item) {
				// A kubelet calls by the pod's address.
				s.ops.with("Host", "192.0.2.1").send(t, method, path, "").wantStatus(t, http.StatusOK)
				s.ops.post(t, path, "").wantStatus(t, http.StatusMethodNotAllowed)
			} else {
				s.ops.send(t, method, path, "").wantStatus(t, http.StatusNotFound)
			}
		}
	}
	for _, path := range []string{"/", "/debug/pprof/", "/debug/vars"} {
		s.ops.get(t, path).wantStatus(t, http.StatusNotFound)
	}
}

func TestDrainSendsWaitersAwayAndKeepsLeases(t *testing.T) {
	t.Parallel()
	f := fleetOn(t, "single")
	s, witness := f.start(t), f.start(t)
	held := s.hold(t, "job")
	waiter := s.queue(t.Context(), t, "job")

	s.terminate(t)
	waiter.await(t, "the waiter's answer").wantError(t, http.StatusServiceUnavailable, "unavailable", "stopping")
	wantEqual(t, "waiters", witness.inspect(t, "job").Waiters, 0)
	wantEqual(t, "the holder", witness.soleHolder(t, "job").Token, held.Token)
	witness.extend(t, leaseBody(held.Lease))
}

func TestDrainAnswersTheCallUnderWay(t *testing.T) {
	t.Parallel()
	proxy := redistest.Proxy(t, redistest.Shared(t, "single").Rig.Servers[0].Addr)
	s := newFleet(t, "redis://"+proxy.Addr).start(t)
	s.post(t, checkPath, roomyCheck).wantStatus(t, http.StatusOK)

	held, deliver := proxy.HoldNextReply("slow-key")
	call := inBackground(t, func() (reply, error) {
		return s.exchange(t.Context(), t, http.MethodPost, checkPath, `{"key":"slow-key","limit":1,"window":"1h"}`)
	})
	select {
	case <-held:
	case <-patient(t).Done():
		t.Fatal("the check never reached Redis")
	}
	stopping := inBackground(t, func() (int, error) { return s.Stop(), nil })
	redistest.Eventually(t, "the sidecar to refuse new callers", func() bool {
		_, err := s.exchange(t.Context(), t, http.MethodGet, "/", "")
		return err != nil
	})
	deliver()
	call.await(t, "the check's answer").wantStatus(t, http.StatusOK)
	wantEqual(t, "exit code", stopping.await(t, "the sidecar to stop"), 0)
}
