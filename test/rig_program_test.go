package test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/childproc"
	"github.com/sluice/sluice/internal/redistest"
)

// program is a process that gets no arguments or variables but the test's.
type program struct {
	*childproc.Process
	outputPath string
}

func startProgram(t *testing.T, path string, env []string, args ...string) *program {
	t.Helper()
	p := &program{outputPath: fileWith(t, "")}
	output, err := os.Create(p.outputPath)
	must(t, err)
	defer output.Close()
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), output, output
	p.Process, err = childproc.Start(cmd)
	must(t, err)
	t.Cleanup(func() {
		p.Kill()
		audit(t, strings.Join(cmd.Args, " "), p.output(t))
	})
	return p
}

// output is what the program has written so far, to either stream.
func (p *program) output(t *testing.T) string {
	t.Helper()
	return contentOf(t, p.outputPath)
}

func (p *program) awaitOutput(t *testing.T, text string) {
	t.Helper()
	redistest.Eventually(t, "the program to write "+text, func() bool {
		return !p.Running() || strings.Contains(p.output(t), text)
	})
	if !strings.Contains(p.output(t), text) {
		t.Fatalf("the program exited %d without writing %q", p.Wait(), text)
	}
}

// wantExit runs the sidecar's binary to its end, and returns its output.
func wantExit(t *testing.T, code int, env []string, args ...string) string {
	t.Helper()
	p := startProgram(t, binary, env, args...)
	redistest.Eventually(t, "the command to exit", func() bool { return !p.Running() })
	wantEqual(t, "exit code", p.Wait(), code)
	return p.output(t)
}
