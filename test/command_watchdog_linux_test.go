package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

// A watchdog is so quick that the order of the two events shows only if it is held up.
func TestLockIsNotFreeUntilTheWatchdogHasKilledTheGroup(t *testing.T) {
	t.Parallel()
	eachKill(t, func(t *testing.T, kill func(*job)) {
		s := fleetOn(t, "single").start(t)
		j, f := s.startFamily(t)
		watchdog := j.watchdog(t)
		must(t, watchdog.Signal(syscall.SIGSTOP))
		defer func() { _ = watchdog.Signal(syscall.SIGCONT) }()
		awaitState(t, watchdog.Pid, "T")

		kill(j)
		j.exit.await(t, "the job to die")
		s.wantStillHeld(t, "job")
		f.wantAlive(t, true)

		must(t, watchdog.Signal(syscall.SIGCONT))
		s.awaitFree(t, "job")
		f.wantAlive(t, false)
	})
}

// watchdog finds the job's child that has a session of its own.
func (j *job) watchdog(t *testing.T) *os.Process {
	t.Helper()
	folders, err := filepath.Glob("/proc/[0-9]*")
	must(t, err)
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if status := statusOf(pid); status.parent == j.process.Pid && status.session == pid {
			process, err := os.FindProcess(pid)
			must(t, err)
			return process
		}
	}
	t.Fatal("the job has no watchdog")
	return nil
}

type processStatus struct {
	state                  string
	parent, group, session int
}

// statusOf is zero for a process that has gone.
func statusOf(pid int) (s processStatus) {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	afterName := string(line[strings.LastIndexByte(string(line), ')')+1:])
	_, _ = fmt.Sscan(afterName, &s.state, &s.parent, &s.group, &s.session)
	return s
}

func awaitState(t *testing.T, pid int, state string) {
	t.Helper()
	redistest.Eventually(t, "the process to be in state "+state, func() bool { return statusOf(pid).state == state })
}
