package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestLockCommandRunsUnderTheLock(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	env := append(commandEnv(s.GRPC), "SLUICE_TOKEN=1")
	j := startJob(t, env, binary, "lock", "job", "--ttl=1h", "--owner=cron", "--", "sh", "-c", `echo "$SLUICE_TOKEN $1|$2"; `+awaitsInput, "sh", "--wait", "a b")
	j.awaitStdout(t, "ready")
	held := s.soleHolder(t, "job")
	wantEqual(t, "owner", held.Owner, "cron")
	wantNearly(t, "expires_in_ms", held.ExpiresInMs, time.Hour)
	j.finish(t)
	wantEqual(t, "stdout", j.stdout(t), fmt.Sprintf("%d --wait|a b\nready\n", held.Token))
	wantEqual(t, "stderr", j.stderr(t), "")
	s.hold(t, "job")
}

func TestLockCommandExitsAsItsCommandDoes(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	notAProgram := fileWith(t, "\x00")
	must(t, os.Chmod(notAProgram, 0o700))
	for _, c := range []struct {
		why     string
		command []string
		code    int
	}{
		{"success", []string{"true"}, 0},
		{"failure", []string{"sh", "-c", "exit 42"}, 42},
		{"the largest code", []string{"sh", "-c", "exit 255"}, 255},
		{"SIGTERM", []string{"sh", "-c", "kill -TERM $$"}, 128 + int(syscall.SIGTERM)},
		{"SIGKILL", []string{"sh", "-c", "kill -KILL $$"}, 128 + int(syscall.SIGKILL)},
		{"no such command", []string{"no-such-command"}, exitNotFound},
		{"no such file", []string{filepath.Join(t.TempDir(), "missing")}, exitNotFound},
		{"not executable", []string{fileWith(t, "#!/bin/sh\n")}, exitCannotRun},
		{"a folder", []string{t.TempDir()}, exitCannotRun},
		{"not a program", []string{notAProgram}, exitCannotRun},
	} {
		t.Run(c.why, func(t *testing.T) {
			j := s.command(t, append([]string{"lock", c.why, "--ttl=1h", "--"}, c.command...)...).wantExit(t, c.code)
			if c.code == exitNotFound || c.code == exitCannotRun {
				wantMention(t, j.stderr(t), c.command[0])
			} else {
				wantEqual(t, "stderr", j.stderr(t), "")
			}
			s.hold(t, c.why)
		})
	}
}

func TestLockCommandRefusesBadArguments(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "embedded").start(t)
	for flags, mention := range map[string]string{
		"--ttl=99ms":               "ttl",
		"--ttl=0s":                 "ttl",
		"--ttl=24h1ms":             "ttl",
		"--wait=24h1ms":            "wait",
		"--wait=5":                 "wait",
		"--permits=0":              "permits",
		"--permits=10001":          "permits",
		"--shared --permits=2":     "permits",
		"--conflict-exit-code=256": "conflict-exit-code",
		"--owner=" + tooLongText:   "owner",
	} {
		t.Run(fmt.Sprintf("%.24s", flags), func(t *testing.T) {
			wantEqual(t, "stdout", s.locked(t, "job", "echo ran", strings.Fields(flags)...).wantExit(t, exitUsage, mention).stdout(t), "")
		})
	}
	s.locked(t, "", "true").wantExit(t, exitUsage, "name")
	s.command(t, "lock", "job").wantExit(t, exitUsage, "command", "try: sidecar lock report -- echo hello")
	s.locked(t, "job", "true", "--wait=5").wantExit(t, exitUsage, "sidecar lock --help")
	s.command(t, "lock", "job", "--").wantExit(t, exitUsage, "command")
	s.locked(t, longestText, "true", "--ttl=24h", "--wait=24h", "--permits=10000").wantExit(t, 0)
}

func TestLockCommandWithoutTheLock(t *testing.T) {
	t.Parallel()
	s, cutOff := fleetOn(t, "single").start(t), startCutOff(t, deadRedis(t))
	s.acquire(t, `"name":"job","owner":"web-1"`)
	for _, wait := range []string{"--wait=0s", "--wait=50ms"} {
		quiet := s.locked(t, "job", "echo ran", wait, "--conflict-exit-code=0").wantExit(t, 0)
		wantEqual(t, "the output of a skipped job", quiet.stdout(t)+quiet.stderr(t), "")
		for _, j := range []*job{
			s.locked(t, "job", "echo ran", wait).wantExit(t, exitNotNow, "web-1"),
			s.locked(t, "job", "echo ran", wait, "--conflict-exit-code=9").wantExit(t, 9, "web-1"),
			cutOff.locked(t, "job", "echo ran", wait, "--conflict-exit-code=0").wantExit(t, exitNotNow, "Redis"),
		} {
			wantEqual(t, "stdout", j.stdout(t), "")
		}
	}
}

func TestLockCommandWaits(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	held := s.acquire(t, `"name":"job","owner":"web-1"`)
	quitter := s.locked(t, "job", "echo ran", "--wait=1h")
	s.awaitWaiters(t, "job", 1)
	j := s.locked(t, "job", "echo ran", "--wait=1h")
	j.awaitStderr(t, fmt.Sprintf(`held by "web-1" with token %d`, held.Token))
	s.awaitWaiters(t, "job", 2)

	must(t, quitter.process.Signal(syscall.SIGTERM))
	s.awaitWaiters(t, "job", 1)
	wantEqual(t, "stdout before its turn", j.stdout(t), "")
	s.release(t, held.Lease)
	wantEqual(t, "stdout", j.wantExit(t, 0).stdout(t), "ran\n")
	wantEqual(t, "stdout of the one that left", quitter.stdout(t), "")
}

func TestLockCommandModes(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	for mode, third := range map[string]int{"--shared": 0, "--permits=2": exitNotNow} {
		t.Run(mode, func(t *testing.T) {
			name := t.Name()
			holders := []*job{s.locked(t, name, awaitsInput, mode), s.locked(t, name, awaitsInput, mode)}
			for _, j := range holders {
				j.awaitStdout(t, "ready")
			}
			s.locked(t, name, "true", mode).wantExit(t, third)
			s.locked(t, name, "true").wantExit(t, exitNotNow)
			for _, j := range holders {
				j.finish(t)
			}
		})
	}
}

func TestLockCommandInAPipe(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	j := s.script(t, `printf 'b\na\n' | sidecar lock job -- sh -c 'sort; echo aside >&2' | tr a-z A-Z`).wantExit(t, 0)
	wantEqual(t, "stdout", j.stdout(t), "A\nB\n")
	wantEqual(t, "stderr", j.stderr(t), "aside\n")

	j = s.script(t, `{ sidecar lock job --ttl 1h -- yes; echo $? >&2; } | head -n 1`).wantExit(t, 0)
	wantEqual(t, "the status when the reader leaves", j.stderr(t), fmt.Sprintln(128+int(syscall.SIGPIPE)))
	s.hold(t, "job")
}

func TestLockCommandPassesSignalsOn(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)

	t.Run("and holds the lock while they are handled", func(t *testing.T) {
		j := s.locked(t, "trap", `for s in INT TERM HUP QUIT USR1 USR2; do trap "echo got $s" $s; done; echo ready; until read line; do :; done`)
		j.awaitStdout(t, "ready")
		for name, signal := range map[string]syscall.Signal{
			"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP,
			"QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2,
		} {
			must(t, j.process.Signal(signal))
			j.awaitStdout(t, "got "+name)
		}
		s.wantStillHeld(t, "trap")
		j.finish(t)
	})

	t.Run("to the whole group", func(t *testing.T) {
		j := s.locked(t, "group", `trap : TERM; sh -c '`+awaitsInput+`'; exit 5`)
		j.awaitStdout(t, "ready")
		must(t, j.process.Signal(syscall.SIGTERM))
		j.wantExit(t, 5)
	})

	t.Run("to a command that is stopped", func(t *testing.T) {
		j := s.locked(t, "stopped", `(kill -STOP $$; echo ready) & wait`)
		j.awaitStdout(t, "ready")
		must(t, j.process.Signal(syscall.SIGTERM))
		j.wantExit(t, 128+int(syscall.SIGTERM))
	})

	t.Run("but not under nohup", func(t *testing.T) {
		j := s.script(t, `exec nohup sidecar lock nohup -- sh -c '`+awaitsInput+`'`)
		j.awaitStdout(t, "ready")
		must(t, j.process.Signal(syscall.SIGHUP))
		must(t, j.process.Signal(syscall.SIGTERM))
		j.wantExit(t, 128+int(syscall.SIGTERM))
	})
}
