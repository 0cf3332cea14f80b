package test

import (
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
)

// startFamily returns once a command with children runs under the lock "job", and is supervised.
func (s *sidecar) startFamily(t *testing.T, flags ...string) (*job, family) {
	t.Helper()
	f := newFamily(t)
	j := s.locked(t, "job", f.script(`trap 'echo supervised' WINCH; echo ready; until wait; do :; done`), flags...)
	j.awaitStdout(t, "ready")
	// Signals are passed on only after the watchdog was told of the group.
	must(t, j.process.Signal(syscall.SIGWINCH))
	j.awaitStdout(t, "supervised")
	f.wantAlive(t, true)
	return j, f
}

func TestLostLockStopsTheWholeGroup(t *testing.T) {
	t.Parallel()
	t.Run("broken at another sidecar", func(t *testing.T) {
		fleet := fleetOn(t, "single")
		s, other := fleet.start(t), fleet.start(t)
		wantToldAtOnce(t, func() {
			j, f := s.startFamily(t)
			other.command(t, "break", "job").wantExit(t, 0)
			j.wantExit(t, exitLost, `"job"`, "broken")
			f.wantAlive(t, false)
		})
	})

	t.Run("Redis is away", func(t *testing.T) {
		rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
		j, f := startCutOff(t, rig).startFamily(t, "--ttl=2s", "--wait=20s")
		rig.Servers[0].Kill()
		j.wantExit(t, exitLost, "in time")
		f.wantAlive(t, false)
	})

	t.Run("after a chance to clean up", func(t *testing.T) {
		s := fleetOn(t, "single").start(t)
		j := s.locked(t, "job", `trap 'echo cleaned; exit 0' TERM; echo ready; while :; do sleep 0.01; done`, "--kill-after=1h")
		j.awaitStdout(t, "ready")
		s.breakLock(t, "job")
		wantEqual(t, "stdout", j.wantExit(t, exitLost).stdout(t), "ready\ncleaned\n")
	})
}

func TestTheGroupIsGoneBeforeTheLeaseRunsOut(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]func(*sidecar, *job, syscall.Signal) error{
		"frozen sidecar":    func(s *sidecar, _ *job, signal syscall.Signal) error { return s.Signal(signal) },
		"frozen supervisor": func(_ *sidecar, j *job, signal syscall.Signal) error { return j.process.Signal(signal) },
	} {
		t.Run(name, func(t *testing.T) {
			fleet := fleetOn(t, "single")
			s, other := fleet.start(t), fleet.start(t)
			j, f := s.startFamily(t, "--ttl=4s", "--wait=20s", "--kill-after=1h")
			waiter := other.queue(t.Context(), t, "job")
			must(t, signal(s, j, syscall.SIGSTOP))
			defer func() { _ = signal(s, j, syscall.SIGCONT) }()
			awaitGrant(t, waiter)
			f.wantAlive(t, false)
			must(t, signal(s, j, syscall.SIGCONT))
			j.wantExit(t, exitLost, "in time")
		})
	}
}

func TestChildrenEndWithTheCommandAndBeforeTheLock(t *testing.T) {
	t.Parallel()
	s, f := fleetOn(t, "single").start(t), newFamily(t)
	j := s.locked(t, "job", f.script(awaitsInput+"; exit 3"))
	j.awaitStdout(t, "ready")
	f.wantAlive(t, true)
	waiter := s.queue(t.Context(), t, "job")
	must(t, j.stdin.Close())
	awaitGrant(t, waiter)
	f.wantAlive(t, false)
	j.wantExit(t, 3)
}

func eachKill(t *testing.T, run func(t *testing.T, kill func(*job))) {
	t.Run("the process", func(t *testing.T) { run(t, (*job).kill) })
	t.Run("its process group", func(t *testing.T) { run(t, (*job).killGroup) })
}

func TestKilledLockCommandTakesTheGroupAlong(t *testing.T) {
	t.Parallel()
	eachKill(t, func(t *testing.T, kill func(*job)) {
		s := fleetOn(t, "single").start(t)
		j, f := s.startFamily(t)
		waiter := s.queue(t.Context(), t, "job")
		kill(j)
		awaitGrant(t, waiter)
		f.wantAlive(t, false)
	})
}

func TestLockCommandOutlivesItsSidecar(t *testing.T) {
	t.Parallel()
	eachEnding(t, func(t *testing.T, end func(*sidecar)) {
		fleet := fleetOn(t, "single")
		s, witness := fleet.startRestartable(t), fleet.start(t)
		finishing := s.locked(t, "finishing", awaitsInput)
		finishing.awaitStdout(t, "ready")
		killed, f := s.startFamily(t)

		end(s)
		witness.awaitRenewal(t, "job", func() { s.again(t) })
		f.wantAlive(t, true)
		witness.wantStillHeld(t, "finishing")
		finishing.finish(t)
		witness.hold(t, "finishing")

		killed.kill()
		witness.awaitFree(t, "job")
		f.wantAlive(t, false)
	})
}
