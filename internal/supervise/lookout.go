package supervise

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
)

// lookout is an idle process in the command's group. When any member reaches for
// the terminal, the kernel stops them all, but a parent hears only of its own
// children. The command may not stop: "timeout", for one, ignores those signals.
type lookout struct {
	process *os.Process
	stdin   io.Closer
	changes <-chan syscall.WaitStatus
}

// startLookout returns one that never reports if it can't start, which most commands don't need.
func (w *Watchdog) startLookout(g group) lookout {
	cmd := exec.Command(w.process.Path, slices.Concat(w.process.Args[1:], []string{strconv.Itoa(int(g))})...)
	// It joins the group by itself: a stop between fork and exec would block this process.
	cmd.SysProcAttr = ownGroup()
	stdin, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return lookout{}
	}
	return lookout{cmd.Process, stdin, watchChild(cmd.Process.Pid)}
}

func (l lookout) stop() {
	if l.process != nil {
		_ = l.process.Kill()
		_ = l.stdin.Close()
	}
}

// LookOut is a lookout's whole life, which ends with its standard input.
func LookOut(groupID int) error {
	signal.Ignore(append(forwarded, syscall.SIGTSTP)...)
	if err := syscall.Setpgid(0, groupID); err != nil {
		return err
	}
	// A member that was stopped before now must ask again.
	if g := group(groupID); !openTerminal().belongsTo(g) {
		g.signal(syscall.SIGCONT)
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
