package supervise

import (
	"syscall"
	"time"
)

// killPatience ends the wait for zombies that nobody reaps. After SIGKILL, a
// process can at most finish the system call that it is in.
const killPatience = 100 * time.Millisecond

// group is a process group's id.
type group int

func (g group) signal(s syscall.Signal) { _ = syscall.Kill(-int(g), s) }

// stop asks, and insists after the grace, or at the deadline if that is sooner.
func (g group) stop(limits Limits) {
	g.signal(syscall.SIGTERM)
	g.signal(syscall.SIGCONT)
	asked := time.Now()
	if !g.goneBefore(func() bool { return time.Since(asked) > limits.Grace || time.Now().After(limits.Deadline()) }) {
		g.kill()
	}
}

func (g group) kill() {
	g.signal(syscall.SIGKILL)
	killed := time.Now()
	g.goneBefore(func() bool { return time.Since(killed) > killPatience })
}

// goneBefore polls, because a process can't wait for its grandchildren.
func (g group) goneBefore(tooLate func() bool) bool {
	for ; ; time.Sleep(2 * time.Millisecond) {
		// As a container's first process, this one inherits the orphans.
		_, _ = syscall.Wait4(-int(g), nil, syscall.WNOHANG, nil)
		if syscall.Kill(-int(g), 0) != nil {
			return true
		}
		if tooLate() {
			return false
		}
	}
}
