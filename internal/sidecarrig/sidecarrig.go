// Package sidecarrig runs real sidecar processes for tests, demos and benchmarks.
package sidecarrig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/childproc"
)

const patience = 30 * time.Second

// Build compiles the sidecar into dir, with any flags for "go build".
func Build(dir string, flags ...string) (binary string, err error) {
	binary = filepath.Join(dir, "sidecar")
	args := append(append([]string{"build", "-o", binary}, flags...), "github.com/sluice/sluice/cmd/sidecar")
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the sidecar: %w\n%s", err, output)
	}
	return binary, nil
}

// Sidecar is one run of "sidecar serve".
type Sidecar struct {
	*childproc.Process
	HTTP, GRPC, Ops string

	binary string
	flags  []string
	log    logBuffer
}

// Start serves on free loopback ports, unless the flags name others, and returns
// once the sidecar is ready.
func Start(binary string, flags ...string) (*Sidecar, error) {
	s := &Sidecar{binary: binary, flags: flags}
	args := []string{"serve", "--log-format=json", "--http-addr=127.0.0.1:0", "--grpc-addr=127.0.0.1:0", "--ops-addr=127.0.0.1:0"}
	cmd := exec.Command(binary, append(args, flags...)...)
	cmd.Stderr = &s.log
	var err error
	if s.Process, err = childproc.Start(cmd); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(patience); s.Running() && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if s.findAddrs() && s.isReady() {
			return s, nil
		}
	}
	s.Kill()
	return nil, fmt.Errorf("the sidecar did not become ready:\n%s", s.Log())
}

// Again starts another sidecar with the same flags. Give one that must be found
// again a Unix socket: a free port can be taken meanwhile.
func (s *Sidecar) Again() (*Sidecar, error) { return Start(s.binary, s.flags...) }

// Stop sends SIGTERM and returns the exit code.
func (s *Sidecar) Stop() int {
	_ = s.Signal(syscall.SIGTERM)
	return s.Wait()
}

// Log returns what the sidecar has logged so far.
func (s *Sidecar) Log() string {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.text.String()
}

func (s *Sidecar) findAddrs() bool {
	for line := range strings.Lines(s.Log()) {
		var entry struct{ Msg, HTTP, GRPC, Ops string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "serving" {
			s.HTTP, s.GRPC, s.Ops = entry.HTTP, entry.GRPC, entry.Ops
			return true
		}
	}
	return false
}

func (s *Sidecar) isReady() bool {
	probe := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	response, err := probe.Get("http://" + s.Ops + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}
