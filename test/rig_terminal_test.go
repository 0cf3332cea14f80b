package test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/sluice/sluice/internal/redistest"
)

const (
	prompt = "prompt> "
	ctrlC  = "\x03"
	ctrlZ  = "\x1a"
)

// terminal is an interactive shell on a pseudo-terminal, in which "sidecar" is a client.
type terminal struct {
	keyboard   io.Writer
	screenPath string
	// seen is how much of the screen earlier calls of expect have used up.
	seen int
}

func (s *sidecar) openTerminal(t *testing.T, shell ...string) *terminal {
	t.Helper()
	screen, err := os.Create(fileWith(t, ""))
	must(t, err)
	cmd := exec.Command(shell[0], shell[1:]...)
	cmd.Env = append(commandEnv(s.GRPC), "PS1="+prompt, "TERM=dumb", "ENV=", "HISTFILE=", "PROMPT_COMMAND=")
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 1000})
	must(t, err)
	go func() {
		defer screen.Close()
		_, _ = io.Copy(screen, master)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = master.Close()
		audit(t, "the terminal", contentOf(t, screen.Name()))
	})
	term := &terminal{keyboard: master, screenPath: screen.Name()}
	term.expect(t, prompt)
	return term
}

func (term *terminal) press(t *testing.T, keys string) {
	t.Helper()
	must(t, errorOf(io.WriteString(term.keyboard, keys)))
}

func (term *terminal) enter(t *testing.T, line string) {
	t.Helper()
	term.press(t, line+"\n")
}

// expect waits for text, after all that was expected before.
func (term *terminal) expect(t *testing.T, text string) {
	t.Helper()
	redistest.Eventually(t, fmt.Sprintf("the terminal to show %q", text), func() bool {
		at := strings.Index(contentOf(t, term.screenPath)[term.seen:], text)
		if at >= 0 {
			term.seen += at + len(text)
		}
		return at >= 0
	})
}

// wantBack wants the shell to read the terminal again, after a command with this status.
func (term *terminal) wantBack(t *testing.T, status int) {
	t.Helper()
	term.expect(t, prompt)
	term.enter(t, `echo "status $?."`)
	term.expect(t, fmt.Sprintf("status %d.", status))
	term.expect(t, prompt)
}
