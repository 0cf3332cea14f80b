// Package redistest runs tests against every kind of store: embedded, one
// server, Sentinel and Cluster. A test that cannot get its servers fails; it
// never skips.
//
// A package that uses it needs:
//
//	func TestMain(m *testing.M) { redistest.Main(m) }
package redistest

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/redisrig"
)

// Env is a store that the tests of one binary share. A test keeps to its own
// Namespace in it, and takes a rig from Start if it means to break anything.
type Env struct {
	// Name is "embedded", "single", "sentinel" or "cluster".
	Name string
	// URL is the value for the sidecar's --redis flag. It names the least
	// privileged user, so every test proves that user's rights.
	URL string
	// Rig is nil for the embedded store.
	Rig *redisrig.Rig
}

const embedded = "embedded"

// sharedRig starts on first use.
type sharedRig struct {
	name     string
	start    func(redisrig.Options) (*redisrig.Rig, error)
	replicas int

	once sync.Once
	rig  *redisrig.Rig
	url  string
	err  error
}

var sharedRigs = []*sharedRig{
	{name: "single", start: redisrig.StartSingle},
	{name: "sentinel", start: redisrig.StartSentinel, replicas: 1},
	{name: "cluster", start: redisrig.StartCluster, replicas: 1},
}

// Main runs the tests, stops the shared rigs and exits. It fails a run that
// leaves goroutines behind, or in which an ACL refused anything.
func Main(m *testing.M) {
	code := m.Run()
	for _, shared := range sharedRigs {
		if shared.rig != nil {
			if err := CheckNothingRefused(shared.rig); err != nil && code == 0 {
				fmt.Fprintln(os.Stderr, "the tests passed, but", err)
				code = 1
			}
			shared.rig.Close()
		}
	}
	// A failed test may have stopped short of its clean-up.
	if code == 0 {
		if err := goleak.Find(); err != nil {
			fmt.Fprintln(os.Stderr, "the tests passed but leaked:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// Each runs a subtest on each kind of store.
func Each(t *testing.T, run func(t *testing.T, env Env)) {
	t.Helper()
	runOn(t, embedded, run)
	EachReal(t, run)
}

// EachReal runs a subtest on each kind of store but the embedded one.
func EachReal(t *testing.T, run func(t *testing.T, env Env)) {
	t.Helper()
	for _, shared := range sharedRigs {
		runOn(t, shared.name, run)
	}
}

func runOn(t *testing.T, name string, run func(t *testing.T, env Env)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { run(t, Shared(t, name)) })
}

// Shared returns the store of the given name. "single" has no replica;
// "sentinel" and "cluster" have one for each primary.
func Shared(t testing.TB, name string) Env {
	t.Helper()
	if name == embedded {
		return Env{Name: embedded, URL: embedded}
	}
	for _, shared := range sharedRigs {
		if shared.name != name {
			continue
		}
		shared.once.Do(func() {
			shared.rig, shared.err = shared.start(redisrig.Options{Replicas: shared.replicas})
			if shared.err == nil {
				shared.url, shared.err = restrict(shared.rig)
			}
		})
		if shared.err != nil {
			t.Fatalf("start the shared %s rig: %v", name, shared.err)
		}
		return Env{Name: name, URL: shared.url, Rig: shared.rig}
	}
	t.Fatalf("no store is named %q: want embedded, single, sentinel or cluster", name)
	return Env{}
}
