package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/sidecarrig"
)

// fleet starts sidecars that share a Redis and a namespace of their own.
type fleet struct {
	redisURL, namespace string
}

func newFleet(t *testing.T, redisURL string) fleet {
	return fleet{redisURL, redistest.Namespace(t)}
}

// fleetOn is newFleet on one of redistest's shared stores.
func fleetOn(t *testing.T, store string) fleet {
	t.Helper()
	return newFleet(t, redistest.Shared(t, store).URL)
}

// sidecar is a running process. Its HTTP API's calls are its methods.
type sidecar struct {
	*sidecarrig.Sidecar
	door
	ops door
}

// start returns a sidecar that is ready. The flags override those given here.
func (f fleet) start(t *testing.T, flags ...string) *sidecar {
	t.Helper()
	// The test's Redis is young, and its machine may be busy.
	base := []string{"--redis=" + f.redisURL, "--namespace=" + f.namespace, "--restart-grace=0", "--redis-timeout=10s"}
	process, err := sidecarrig.Start(binary, slices.Concat(base, flags)...)
	must(t, err)
	return adopt(t, process)
}

// startRestartable is start for a sidecar that a Go client must find again.
func (f fleet) startRestartable(t *testing.T) *sidecar {
	t.Helper()
	return f.start(t, "--grpc-addr="+socketAddr(t))
}

// again starts the successor of a sidecar that has ended.
func (s *sidecar) again(t *testing.T) *sidecar {
	t.Helper()
	process, err := s.Again()
	must(t, err)
	return adopt(t, process)
}

func adopt(t *testing.T, process *sidecarrig.Sidecar) *sidecar {
	s := &sidecar{process, door{addr: process.HTTP}, door{addr: process.Ops, isOps: true}}
	t.Cleanup(func() {
		if s.Running() {
			s.terminate(t)
		}
		audit(t, "sidecar "+s.HTTP, s.Log())
	})
	return s
}

// terminate sends SIGTERM, and wants a clean exit.
func (s *sidecar) terminate(t *testing.T) {
	t.Helper()
	defer s.Kill()
	stopping := inBackground(t, func() (int, error) { return s.Stop(), nil })
	wantEqual(t, "exit code after SIGTERM", stopping.await(t, "the sidecar to stop"), 0)
}

// eachEnding runs a subtest for each way that a sidecar can end.
func eachEnding(t *testing.T, run func(t *testing.T, end func(*sidecar))) {
	t.Run("SIGTERM", func(t *testing.T) { run(t, func(s *sidecar) { s.terminate(t) }) })
	t.Run("SIGKILL", func(t *testing.T) { run(t, func(s *sidecar) { s.Kill() }) })
}

// audit fails the test for a fault that shows only in a process's output.
func audit(t *testing.T, who, output string) {
	for _, sign := range []string{"DATA RACE", "panic:", "panic serving", "fatal error:"} {
		if strings.Contains(output, sign) {
			t.Errorf("%s logged %q", who, sign)
		}
	}
	if t.Failed() {
		t.Logf("%s wrote:\n%s", who, output)
	}
}
