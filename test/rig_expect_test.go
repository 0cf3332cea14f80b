package test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
)

// patience is how long a test waits for an event, as redistest.Eventually does.
const patience = 30 * time.Second

// patient returns a context that ends with the test, or with its patience.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// wantNearly is for a time left, of which the test may have used some.
func wantNearly(t *testing.T, what string, gotMillis int64, most time.Duration) {
	t.Helper()
	if got := time.Duration(gotMillis) * time.Millisecond; got > most || got < most*9/10-patience {
		t.Errorf("%s = %v, want a little under %v", what, got, most)
	}
}

func wantSame[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

// wantNoControls wants text that a terminal would only show.
func wantNoControls(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Errorf("there is a control character in %q", text)
	}
}

// wantToldAtOnce repeats a round, in which a holder with a long TTL learns of a break.
// Renewals would also tell it, but they are 10 s apart, and the rounds share one patience.
func wantToldAtOnce(t *testing.T, round func()) {
	t.Helper()
	ctx := patient(t)
	for range 4 {
		round()
	}
	if ctx.Err() != nil {
		t.Error("the holders were told only when they renewed")
	}
}

func wantMention(t *testing.T, text string, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("%q is missing from: %s", mention, text)
		}
	}
}

// future is the result of a call in the background.
type future[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// inBackground runs a call that must end with t.Context().
func inBackground[T any](t *testing.T, call func() (T, error)) *future[T] {
	f := &future[T]{done: make(chan struct{})}
	go func() {
		defer close(f.done)
		f.value, f.err = call()
	}()
	t.Cleanup(func() { <-f.done })
	return f
}

// await returns the value of a call that must succeed.
func (f *future[T]) await(t *testing.T, what string) T {
	t.Helper()
	select {
	case <-f.done:
	case <-time.After(patience):
		t.Fatalf("gave up after %v waiting for: %s", patience, what)
	}
	if f.err != nil {
		t.Fatalf("%s: %v", what, f.err)
	}
	return f.value
}
