package examples

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/childproc"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/sidecarrig"
	"github.com/sluice/sluice/pkg/client"
)

// binDir has the sidecar and the Go examples.
var binDir string

func TestMain(m *testing.M) {
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (code int, err error) {
	if binDir, err = os.MkdirTemp("", "sluice-examples-"); err != nil {
		return 1, err
	}
	defer os.RemoveAll(binDir)
	if output, err := exec.Command("go", "build", "-o", binDir, "../cmd/sidecar", "./payments", "./leader", "./quotas", "./login", "./worker").CombinedOutput(); err != nil {
		return 1, fmt.Errorf("building the programs: %w\n%s", err, output)
	}
	return m.Run(), nil
}

// sidecar is a process for one test alone, with a client that plays the rival and the operator.
type sidecar struct {
	*sidecarrig.Sidecar
	client *client.Client
	t      *testing.T
}

func startSidecar(t *testing.T, flags ...string) *sidecar {
	t.Helper()
	// The timeouts keep a busy machine from looking like an outage.
	process, err := sidecarrig.Start(filepath.Join(binDir, "sidecar"), append(flags, "--redis=embedded", "--redis-timeout=30s")...)
	must(t, err)
	t.Cleanup(process.Kill)
	c, err := client.New(client.WithAddr(process.GRPC), client.WithTimeout(30*time.Second))
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return &sidecar{process, c, t}
}

func (s *sidecar) env() []string {
	return []string{"SLUICE_HTTP_ADDR=" + s.HTTP, "SLUICE_GRPC_ADDR=" + s.GRPC}
}

func (s *sidecar) inspect(name string) client.LockState {
	s.t.Helper()
	state, err := s.client.Inspect(s.t.Context(), name)
	must(s.t, err)
	return state
}

func (s *sidecar) awaitFree(name string) {
	s.t.Helper()
	redistest.Eventually(s.t, name+" to be free", func() bool { return len(s.inspect(name).Holders) == 0 })
}

// program is a running example. It prints to a file, so output never lags behind it.
type program struct {
	*childproc.Process
	outputPath string
	t          *testing.T
}

func start(t *testing.T, env []string, command ...string) *program {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer output.Close()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(append(os.Environ(), "PATH="+binDir+":"+os.Getenv("PATH")), env...)
	cmd.Stdout, cmd.Stderr = output, output
	process, err := childproc.Start(cmd)
	must(t, err)
	p := &program{process, output.Name(), t}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("%v printed:\n%s", command, p.output())
		}
	})
	return p
}

func (p *program) output() string {
	p.t.Helper()
	text, err := os.ReadFile(p.outputPath)
	must(p.t, err)
	return string(text)
}

// await waits for output that matches pattern, and returns the pattern's last group.
func (p *program) await(pattern string) string {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	redistest.Eventually(p.t, "output like "+pattern, func() bool { return !p.Running() || wanted.MatchString(p.output()) })
	match := wanted.FindStringSubmatch(p.output())
	if match == nil {
		p.t.Fatalf("exited with %d before it printed %q", p.Wait(), pattern)
	}
	return match[len(match)-1]
}

func (p *program) expectExit(wantCode int, wantText string) {
	p.t.Helper()
	redistest.Eventually(p.t, "the program to exit", func() bool { return !p.Running() })
	if code := p.Wait(); code != wantCode || !strings.Contains(p.output(), wantText) {
		p.t.Fatalf("exited with %d, want %d and %q in the output", code, wantCode, wantText)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
