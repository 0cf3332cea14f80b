//go:build faults && linux

package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/sidecarrig"
)

// namespaceVariable names the network namespace that the tests made for themselves.
const namespaceVariable = "SLUICE_TEST_NETNS"

// binary is the sidecar under test.
var binary string

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, "the fault tests can't run:", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func prepare() (err error) {
	if binary, err = filepath.Abs("../../.cache/test-faults/sidecar"); err != nil {
		return err
	}
	if current, err := os.Readlink("/proc/self/ns/net"); err == nil && current == os.Getenv(namespaceVariable) {
		return startRouter()
	}
	if os.Geteuid() != 0 {
		return errors.New("they need root, to make network namespaces: run `sudo -E env \"PATH=$PATH\" make test-faults`")
	}
	for _, program := range []string{"ip", "nft", "nsenter"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w: install iproute2, nftables and util-linux", err)
		}
	}
	if err := build(); err != nil {
		return err
	}
	return startAgainInNamespace()
}

// build works from the root, so that it uses the product's own go.mod.
func build() error {
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := os.Chdir("../.."); err != nil {
		return err
	}
	_, err = sidecarrig.Build(filepath.Dir(binary), "-buildvcs=false")
	return errors.Join(err, os.Chdir(here))
}

// startAgainInNamespace returns only if it fails. A namespace belongs to one
// thread, and exec makes that thread the whole process.
func startAgainInNamespace() error {
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
		return fmt.Errorf("make a network namespace: %w", err)
	}
	namespace, err := os.Readlink("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	// The developer's own settings are kept from the sidecars.
	environment := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SLUICE_") && !strings.HasPrefix(variable, "SLUICE_TEST_REDIS=")
	})
	return syscall.Exec("/proc/self/exe", os.Args, append(environment, namespaceVariable+"="+namespace))
}
