//go:build faults

package history

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/sidecarrig"
)

// binary is the sidecar under test.
var binary string

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func prepare() error {
	// The developer's own settings must not reach the sidecars.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "SLUICE_") && !strings.HasPrefix(name, "SLUICE_TEST_") {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	// From the root, the binary is built with the product's own go.mod.
	if err := os.Chdir("../.."); err != nil {
		return err
	}
	dir, err := filepath.Abs(".cache/test-history")
	if err == nil {
		binary, err = sidecarrig.Build(dir, "-buildvcs=false")
	}
	return err
}

// together runs subtests at once. They mostly wait, so -parallel's limit of one for each core is too low.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls until check returns nil, and fails the test with its last complaint.
func await(t *testing.T, what string, check func() error) {
	t.Helper()
	const patience = 90 * time.Second
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v waiting for %s: %v", patience, what, err)
		}
	}
}
