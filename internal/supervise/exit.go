package supervise

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Exit is how a command ended.
type Exit struct {
	// Code is what a shell would report.
	Code int
	// interrupted means that it died of SIGINT, and alone that only its group got that.
	interrupted, alone bool
}

// PassOnInterrupt ends this process by SIGINT if the command ended so. A shell takes
// any other end to mean that Ctrl-C was handled, and goes on with its loop.
func (e Exit) PassOnInterrupt() {
	// A container's first process can't be ended by its own signal.
	if !e.interrupted || signal.Ignored(syscall.SIGINT) || os.Getpid() == 1 {
		return
	}
	signal.Reset(syscall.SIGINT)
	if e.alone {
		group(syscall.Getpgrp()).signal(syscall.SIGINT)
	} else {
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
	}
	// Another thread may get the signal.
	time.Sleep(time.Second)
}
