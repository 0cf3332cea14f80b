package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// foregroundPoll is how often a command that waits for the terminal is looked
// after. A shell's "fg" sends no signal to a job that is running.
const foregroundPoll = 100 * time.Millisecond

var forwarded = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH}

// Run runs cmd on this process's standard streams, passes signals on, and returns
// how it ended. When cmd exits, ctx ends or the deadline is near, the whole process
// group gets SIGTERM, and then SIGKILL.
func (w *Watchdog) Run(ctx context.Context, cmd *exec.Cmd, limits Limits) (Exit, error) {
	// The deadline can still move while the group is being stopped.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFollowing()
	near := make(chan struct{})
	go w.follow(following, limits, sync.OnceFunc(func() { close(near) }))

	signals := make(chan os.Signal, 16)
	for _, s := range append(forwarded, syscall.SIGTSTP) {
		// What nohup made us ignore, the command must ignore too.
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	// A child inherits an ignored signal, but not a handler. Within $(…) bash ignores
	// these, and the command's reads would fail rather than ask for the terminal.
	signal.Notify(make(chan os.Signal, 1), reachSignals...)
	// The parent-death signal comes when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// As its group's leader, a command such as "timeout" stays in it.
	cmd.SysProcAttr = ownGroup()
	if err := cmd.Start(); err != nil {
		return Exit{}, err
	}
	g := group(cmd.Process.Pid)
	w.send(order{Group: int64(g)}, nil)
	tty := openTerminal()
	var look lookout
	if tty.file != nil {
		look = w.startLookout(g)
	}
	// Being stopped along with a neighbour in the pipe would end the renewals.
	signal.Ignore(reachSignals...)
	defer func() {
		look.stop()
		g.stop(limits)
		w.send(order{Group: noGroup}, nil)
		tty.takeBack(g)
	}()

	changes := watchChild(cmd.Process.Pid)
	var wantsTerminal <-chan time.Time
	passedOnInterrupt := false
	for {
		select {
		case <-ctx.Done():
			return Exit{}, nil
		case <-near:
			return Exit{}, ErrDeadline
		case s := <-signals:
			passedOnInterrupt = passedOnInterrupt || s == syscall.SIGINT
			if s == syscall.SIGTSTP {
				refuseToSuspend(g)
			} else {
				g.signal(s.(syscall.Signal))
				// A command that is stopped would never see it.
				if s != syscall.SIGWINCH {
					g.signal(syscall.SIGCONT)
				}
			}
		case <-wantsTerminal:
			if wantsTerminal = nil; !tty.lend(g) {
				wantsTerminal = time.After(foregroundPoll)
			}
		case status := <-look.changes:
			if reachedForTerminal(status) {
				wantsTerminal = time.After(0)
			}
		case status := <-changes:
			switch {
			case status.Exited():
				return Exit{Code: status.ExitStatus()}, nil
			case status.Signaled():
				return Exit{
					Code: 128 + int(status.Signal()), interrupted: status.Signal() == syscall.SIGINT,
					alone: tty.belongsTo(g) && !passedOnInterrupt,
				}, nil
			case status.StopSignal() == syscall.SIGTSTP:
				refuseToSuspend(g)
			case reachedForTerminal(status):
				wantsTerminal = time.After(0)
			}
		}
	}
}

// refuseToSuspend answers Ctrl-Z: a suspended job would lose its lock half way through.
func refuseToSuspend(g group) {
	fmt.Fprintln(os.Stderr, "sidecar: a command can't be suspended while it holds a lock")
	g.signal(syscall.SIGCONT)
	// A suspended neighbour in the pipe would block the command. But if a script that
	// ran us was suspended too, its shell has taken the terminal, and waits for "fg".
	if parents, err := syscall.Getpgid(os.Getppid()); err == nil && parents != syscall.Getpgrp() {
		group(syscall.Getpgrp()).signal(syscall.SIGCONT)
	}
}

// watchChild reports the process's stops, and then its end. os.Process.Wait doesn't see stops.
func watchChild(pid int) <-chan syscall.WaitStatus {
	changes := make(chan syscall.WaitStatus, 1)
	go func() {
		for {
			var status syscall.WaitStatus
			_, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
			if errors.Is(err, syscall.EINTR) {
				continue
			}
			if err != nil {
				return
			}
			if changes <- status; status.Exited() || status.Signaled() {
				return
			}
		}
	}()
	return changes
}
