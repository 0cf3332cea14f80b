package supervise

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// terminal is this process's controlling terminal, if it has one.
//
// The command starts in the background, and is lent the terminal only when it
// reaches for it. Until then, Ctrl-C still reaches the script that ran us, and a
// pager further down the pipe can still read keys.
type terminal struct{ file *os.File }

// reachSignals stop a group in the background that reads the terminal or changes its settings.
var reachSignals = []os.Signal{syscall.SIGTTIN, syscall.SIGTTOU}

func reachedForTerminal(status syscall.WaitStatus) bool {
	return slices.Contains(reachSignals, os.Signal(status.StopSignal()))
}

func openTerminal() terminal {
	file, _ := os.Open("/dev/tty")
	return terminal{file}
}

// lend reports false if the terminal is not ours to lend.
func (t terminal) lend(g group) bool {
	lent := t.pass(group(syscall.Getpgrp()), g) || t.pass(g, g)
	if lent {
		g.signal(syscall.SIGCONT)
	}
	return lent
}

func (t terminal) takeBack(g group) {
	if ours := group(syscall.Getpgrp()); t.pass(g, ours) {
		// A neighbour in the pipe may have been stopped meanwhile.
		ours.signal(syscall.SIGCONT)
	}
	_ = t.file.Close()
}

func (t terminal) pass(from, to group) bool {
	return t.belongsTo(from) && unix.IoctlSetPointerInt(int(t.file.Fd()), unix.TIOCSPGRP, int(to)) == nil
}

func (t terminal) belongsTo(g group) bool {
	if t.file == nil {
		return false
	}
	foreground, err := unix.IoctlGetInt(int(t.file.Fd()), unix.TIOCGPGRP)
	return err == nil && group(foreground) == g
}
