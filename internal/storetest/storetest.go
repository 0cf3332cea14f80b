// Package storetest opens stores for tests.
package storetest

import (
	"cmp"
	"errors"
	"flag"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

// Patience stands for "never" in tests: long enough that a busy machine can't reach it.
const Patience = 30 * time.Second

// Options fills in what a test didn't set: a namespace of its own, no restart
// grace, a timeout of Patience, and the test's log.
func Options(t testing.TB, o store.Options) store.Options {
	o.Namespace = cmp.Or(o.Namespace, redistest.Namespace(t))
	o.RestartGrace = cmp.Or(o.RestartGrace, new(time.Duration(0)))
	o.Timeout = cmp.Or(o.Timeout, Patience)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	return o
}

// Open returns a store with [Options] that is closed when the test ends.
func Open(t testing.TB, o store.Options) *store.Store {
	t.Helper()
	s, err := store.Open(Options(t, o))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// WantFault fails the test unless err has the code, and a message with all the parts.
func WantFault(t testing.TB, err error, code fault.Code, parts ...string) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got error %v, want %s", err, code)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q does not mention %q", err, part)
		}
	}
}

// Receive fails the test if nothing comes within Patience.
func Receive[T any](t testing.TB, what string, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(Patience):
		t.Fatalf("still waiting for %s", what)
	}
	return v
}

// SeedProperties makes rapid's tests repeatable and quick, unless its flags are
// given. Call it in TestMain.
func SeedProperties(checks int) {
	for name, value := range map[string]string{"rapid.seed": "1756", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// Clock stands still until it is advanced. Pass its Now as Options.Clock.
type Clock struct{ micros atomic.Int64 }

// NewClock starts at a time that needs all 16 digits of its microseconds.
func NewClock() *Clock {
	c := &Clock{}
	c.micros.Store(1_798_873_885_123_456)
	return c
}

// Now returns the clock's time.
func (c *Clock) Now() time.Time { return time.UnixMicro(c.micros.Load()) }

// Advance moves the clock, either way.
func (c *Clock) Advance(d time.Duration) { c.micros.Add(d.Microseconds()) }
