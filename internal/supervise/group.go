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

// stop asks, and after the grace insists.
func (g group) stop(grace time.Duration) {
	g.signal(syscall.SIGTERM)
	g.signal(syscall.SIGCONT)
	if !g.goneWithin(grace) {
		g.kill()
	}
}

func (g group) kill() {
	g.signal(syscall.SIGKILL)
	g.goneWithin(killPatience)
}

// goneWithin polls, because a process can't wait for its grandchildren.
func (g group) goneWithin(d time.Duration) bool {
	for deadline := time.Now().Add(d); ; time.Sleep(2 * time.Millisecond) {
		// As a container's first process, this one inherits the orphans.
		_, _ = syscall.Wait4(-int(g), nil, syscall.WNOHANG, nil)
		if syscall.Kill(-int(g), 0) != nil {
			return true
		}
		if time.Now().After(deadline) {
			return false
		}
	}
}
