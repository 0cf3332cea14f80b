package supervise

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// terminal is this process's controlling terminal, if it has one.
//
// The command starts in the background, and is lent the terminal only when it
// reaches for it. Until then, Ctrl-C still reaches the script that ran us, and a
// pager further down the pipe can still read keys.
type terminal struct{ file *os.File }

// openTerminal must follow the command's start, which would inherit the ignored signals.
func openTerminal() terminal {
	// Being stopped along with a neighbour in the pipe would end the renewals.
	signal.Ignore(syscall.SIGTTIN, syscall.SIGTTOU)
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
	if t.file == nil {
		return false
	}
	fd := int(t.file.Fd())
	foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && group(foreground) == from && unix.IoctlSetPointerInt(fd, unix.TIOCSPGRP, int(to)) == nil
}
