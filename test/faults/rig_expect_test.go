//go:build faults && linux

package faults

import (
	"errors"
	"sync"
	"testing"
	"time"
)

const (
	// patience stands for "never". Redis's slowest default, Sentinel's, takes 30 seconds.
	patience = 2 * time.Minute
	// pace spaces polls and background calls, so that many tests can run at once.
	pace = 50 * time.Millisecond
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got error %v, want %v", what, got, want)
	}
}

// await polls until check returns nil.
func await(t *testing.T, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(pace) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
	}
}

// awaitValue is await for a call that has a result.
func awaitValue[T any](t *testing.T, what string, call func() (T, error)) (v T) {
	t.Helper()
	await(t, what, func() (err error) {
		v, err = call()
		return err
	})
	return v
}

func receive[T any](t *testing.T, what string, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return v
}

// repeat calls step in the background until stop, which waits for the last call.
func repeat(t *testing.T, step func()) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			step()
			select {
			case <-stopping:
				return
			case <-time.After(pace):
			}
		}
	}()
	stop = sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
	t.Cleanup(stop)
	return stop
}
