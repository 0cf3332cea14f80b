package test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

const (
	exitFailure   = 1
	exitNotNow    = 75
	exitLost      = 76
	exitCannotRun = 126
	exitNotFound  = 127
)

// job is a command in a session of its own, as under cron: it has no terminal,
// and its process group is not the test's.
type job struct {
	process          *os.Process
	stdin            io.WriteCloser
	outPath, errPath string
	exit             *future[int]
}

// commandEnv leads a command to the sidecar, and a script to the binary.
func commandEnv(grpcAddr string) []string {
	return append(os.Environ(), "SLUICE_GRPC_ADDR="+grpcAddr, "PATH="+filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func startJob(t *testing.T, env []string, path string, args ...string) *job {
	t.Helper()
	j := &job{outPath: fileWith(t, ""), errPath: fileWith(t, "")}
	stdout, err := os.Create(j.outPath)
	must(t, err)
	defer stdout.Close()
	stderr, err := os.Create(j.errPath)
	must(t, err)
	defer stderr.Close()

	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	j.stdin, err = cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	j.process = cmd.Process
	j.exit = inBackground(t, func() (int, error) {
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode(), nil
	})
	t.Cleanup(func() {
		if j.running() {
			j.killGroup()
		}
		audit(t, strings.Join(cmd.Args, " "), j.stdout(t)+j.stderr(t))
	})
	return j
}

// command starts the binary as a client of this sidecar.
func (s *sidecar) command(t *testing.T, args ...string) *job {
	t.Helper()
	return startJob(t, commandEnv(s.GRPC), binary, args...)
}

// script starts a shell, in which "sidecar" is a client of this sidecar.
func (s *sidecar) script(t *testing.T, script string) *job {
	t.Helper()
	return startJob(t, commandEnv(s.GRPC), "sh", "-c", script)
}

// locked starts a script under "sidecar lock", with a TTL of an hour unless the flags give another.
func (s *sidecar) locked(t *testing.T, name, script string, flags ...string) *job {
	t.Helper()
	return s.command(t, append(append([]string{"lock", name, "--ttl=1h"}, flags...), "--", "sh", "-c", script)...)
}

func (j *job) running() bool {
	select {
	case <-j.exit.done:
		return false
	default:
		return true
	}
}

func (j *job) kill()      { _ = j.process.Kill() }
func (j *job) killGroup() { _ = syscall.Kill(-j.process.Pid, syscall.SIGKILL) }

func (j *job) stdout(t *testing.T) string { return contentOf(t, j.outPath) }
func (j *job) stderr(t *testing.T) string { return contentOf(t, j.errPath) }

func (j *job) awaitStdout(t *testing.T, text string) {
	t.Helper()
	j.awaitText(t, j.outPath, text)
}

func (j *job) awaitStderr(t *testing.T, text string) {
	t.Helper()
	j.awaitText(t, j.errPath, text)
}

func (j *job) awaitText(t *testing.T, path, text string) {
	t.Helper()
	written := func() bool { return strings.Contains(contentOf(t, path), text) }
	redistest.Eventually(t, "the job to write "+text, func() bool { return !j.running() || written() })
	if !written() {
		t.Fatalf("the job exited %d without writing %q", j.exit.value, text)
	}
}

// wantExit waits for the end, and wants each of the mentions on stderr.
func (j *job) wantExit(t *testing.T, code int, mentions ...string) *job {
	t.Helper()
	wantEqual(t, "exit code", j.exit.await(t, "the job to exit"), code)
	wantMention(t, j.stderr(t), mentions...)
	return j
}

// awaitsInput is a script that runs until job.finish.
const awaitsInput = "echo ready; read line"

func (j *job) finish(t *testing.T) {
	t.Helper()
	must(t, errorOf(fmt.Fprintln(j.stdin)))
	j.wantExit(t, 0)
}

// family is a shell and its descendants. They all keep one named pipe open, which
// shows whether any is alive: unlike a process id, it isn't fooled by a zombie.
type family struct {
	path string
	pipe int
}

func newFamily(t *testing.T) family {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	pipe, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	must(t, err)
	f := family{path, pipe}
	t.Cleanup(func() {
		// A test that failed may have left them.
		if written, err := os.ReadFile(path + ".group"); err == nil && f.alive() {
			if group, _ := strconv.Atoi(strings.TrimSpace(string(written))); group > 1 {
				_ = syscall.Kill(-group, syscall.SIGKILL)
			}
		}
		_ = syscall.Close(pipe)
	})
	return f
}

// script first starts two children, of which one ignores SIGTERM from its birth.
func (f family) script(rest string) string {
	return fmt.Sprintf(`exec 3>'%[1]s'; echo $$ >'%[1]s.group'; sleep 600 & trap '' TERM; sleep 600 & trap - TERM; %s`, f.path, rest)
}

func (f family) alive() bool {
	_, err := syscall.Read(f.pipe, make([]byte, 1))
	return errors.Is(err, syscall.EAGAIN)
}

func (f family) wantAlive(t *testing.T, want bool) {
	t.Helper()
	wantEqual(t, "a process of the command is alive", f.alive(), want)
}
