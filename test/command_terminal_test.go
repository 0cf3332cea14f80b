package test

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

const (
	// The terminal echoes what is typed, so the answer differs from it.
	asks    = `echo "name?"; read name; echo "hello $name"; `
	idles   = `trap 'echo interrupted; exit 130' INT; sleep 600 & echo idle; wait`
	refusal = "can't be suspended"
)

// lockedLine keeps the script in a file, where the terminal's echo can't pass for its output.
func lockedLine(t *testing.T, wrapper, script string) string {
	t.Helper()
	return fmt.Sprintf("sidecar lock '%s' --ttl 1h -- %s sh '%s'", t.Name(), wrapper, fileWith(t, script))
}

func (term *terminal) answer(t *testing.T, name string) {
	t.Helper()
	term.expect(t, "name?")
	term.enter(t, name)
	term.expect(t, "hello "+name)
}

// interrupt ends a script that idles.
func (term *terminal) interrupt(t *testing.T) {
	t.Helper()
	term.press(t, ctrlC)
	term.expect(t, "interrupted")
	term.wantBack(t, 128+int(syscall.SIGINT))
}

type terminalScene func(t *testing.T, s *sidecar, term *terminal)

func playScenes(t *testing.T, s *sidecar, shell []string, scenes map[string]terminalScene) {
	for name, play := range scenes {
		t.Run(name, func(t *testing.T) {
			play(t, s, s.openTerminal(t, shell...))
			s.awaitFree(t, t.Name())
		})
	}
}

func TestLockCommandOnATerminal(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	for name, shell := range map[string][]string{
		"bash": {"bash", "--norc", "-i"},
		"sh":   {"sh", "-i"},
		// As a script, this one never takes the terminal back by itself.
		"no job control": {"sh", "-i", "+m"},
	} {
		t.Run(name, func(t *testing.T) {
			playScenes(t, s, shell, map[string]terminalScene{
				"input":               commandReadsTheTerminal,
				"input under timeout": commandsChildReadsTheTerminal,
				"input in $()":        substitutedCommandReadsTheTerminal,
				"Ctrl-C":              ctrlCReachesTheCommand(""),
				"Ctrl-C after input":  ctrlCReachesTheCommand(asks),
				"Ctrl-Z":              ctrlZIsRefused,
				"Ctrl-Z after input":  ctrlZIsRefusedAfterInput,
				"Ctrl-C in the queue": ctrlCLeavesTheQueue,
				"lost after input":    lossReturnsTheTerminal,
			})
		})
	}
}

func TestLockCommandAsAShellsJob(t *testing.T) {
	t.Parallel()
	playScenes(t, fleetOn(t, "single").start(t), []string{"bash", "--norc", "-i"}, map[string]terminalScene{
		"fg":                           backgroundJobReadsAfterFg,
		"pager":                        neighbourReadsTheTerminal,
		"Ctrl-Z in a pipe":             ctrlZLeavesThePipeRunning,
		"Ctrl-C in a loop":             ctrlCEndsAScriptsLoop(""),
		"Ctrl-C in a loop after input": ctrlCEndsAScriptsLoop(asks),
	})
}

func commandReadsTheTerminal(t *testing.T, _ *sidecar, term *terminal) {
	term.enter(t, lockedLine(t, "", asks+asks+"exit 3"))
	term.answer(t, "Ada")
	term.answer(t, "Grace")
	term.wantBack(t, 3)
}

// "timeout" ignores the signal that stops its child for reading the terminal.
func commandsChildReadsTheTerminal(t *testing.T, _ *sidecar, term *terminal) {
	term.enter(t, lockedLine(t, "timeout 600", asks))
	term.answer(t, "Ada")
	term.wantBack(t, 0)
}

// In a substitution, bash has every command ignore that signal.
func substitutedCommandReadsTheTerminal(t *testing.T, _ *sidecar, term *terminal) {
	term.enter(t, "output=$("+lockedLine(t, "", "exec >&2; "+asks)+")")
	term.answer(t, "Ada")
	term.wantBack(t, 0)
}

func ctrlCReachesTheCommand(first string) terminalScene {
	return func(t *testing.T, _ *sidecar, term *terminal) {
		term.enter(t, lockedLine(t, "", first+idles))
		if first == asks {
			term.answer(t, "Ada")
		}
		term.expect(t, "idle")
		term.interrupt(t)
	}
}

func ctrlCEndsAScriptsLoop(first string) terminalScene {
	return func(t *testing.T, _ *sidecar, term *terminal) {
		loop := fileWith(t, "while :; do "+lockedLine(t, "", first+"echo idle; exec sleep 600")+"; exit 9; done")
		term.enter(t, "bash '"+loop+"'")
		if first == asks {
			term.answer(t, "Ada")
		}
		term.expect(t, "idle")
		term.press(t, ctrlC)
		term.wantBack(t, 128+int(syscall.SIGINT))
	}
}

func ctrlZIsRefused(t *testing.T, s *sidecar, term *terminal) {
	term.enter(t, lockedLine(t, "", idles))
	term.expect(t, "idle")
	term.press(t, ctrlZ)
	term.expect(t, refusal)
	s.soleHolder(t, t.Name())
	term.interrupt(t)
}

func ctrlZIsRefusedAfterInput(t *testing.T, _ *sidecar, term *terminal) {
	term.enter(t, lockedLine(t, "", asks+asks))
	term.answer(t, "Ada")
	term.expect(t, "name?")
	term.press(t, ctrlZ)
	term.expect(t, refusal)
	term.enter(t, "Grace")
	term.expect(t, "hello Grace")
	term.wantBack(t, 0)
}

func ctrlCLeavesTheQueue(t *testing.T, s *sidecar, term *terminal) {
	held := s.hold(t, t.Name())
	term.enter(t, fmt.Sprintf("sidecar lock '%s' --wait 1h -- true", t.Name()))
	s.awaitWaiters(t, t.Name(), 1)
	term.press(t, ctrlC)
	term.wantBack(t, 128+int(syscall.SIGINT))
	s.awaitWaiters(t, t.Name(), 0)
	s.release(t, held.Lease)
}

func lossReturnsTheTerminal(t *testing.T, s *sidecar, term *terminal) {
	term.enter(t, lockedLine(t, "", asks+asks))
	term.answer(t, "Ada")
	s.breakLock(t, t.Name())
	term.expect(t, "broken")
	term.wantBack(t, exitLost)
}

func backgroundJobReadsAfterFg(t *testing.T, _ *sidecar, term *terminal) {
	term.enter(t, lockedLine(t, "", asks)+" &")
	term.expect(t, "name?")
	term.enter(t, `echo "$((6 * 7)) is the shell's"`)
	term.expect(t, "42 is the shell's")
	term.expect(t, prompt)
	term.enter(t, "fg")
	// The shell names the job that it resumes.
	term.expect(t, "sidecar lock")
	term.enter(t, "Ada")
	term.expect(t, "hello Ada")
	term.wantBack(t, 0)
}

func neighbourReadsTheTerminal(t *testing.T, _ *sidecar, term *terminal) {
	pager := fileWith(t, "read first; exec </dev/tty; "+asks)
	term.enter(t, lockedLine(t, "", "yes")+" | sh '"+pager+"'")
	term.answer(t, "Ada")
	term.wantBack(t, 0)
}

// A neighbour that stayed suspended would in the end block the command, which holds the lock.
func ctrlZLeavesThePipeRunning(t *testing.T, _ *sidecar, term *terminal) {
	gate := fileWith(t, "")
	term.enter(t, lockedLine(t, "", "echo idle; while [ -e '"+gate+"' ]; do sleep 0.01; done; echo finished")+" | cat")
	term.expect(t, "idle")
	term.press(t, ctrlZ)
	term.expect(t, refusal)
	must(t, os.Remove(gate))
	term.expect(t, "finished")
	term.wantBack(t, 0)
}
