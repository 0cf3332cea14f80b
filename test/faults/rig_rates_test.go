//go:build faults && linux

package faults

import (
	"errors"
	"sync/atomic"

	"github.com/sluice/sluice/pkg/client"
)

const ampleLimit = 1_000_000

func (a *app) used(r client.Rate) int64 {
	a.t.Helper()
	return awaitValue(a.t, "the usage of "+r.Key, func() (client.Decision, error) { return a.Peek(a.t.Context(), r) }).Used
}

// useUp returns a new rate with no room left.
func (a *app) useUp() client.Rate {
	a.t.Helper()
	r := a.scene.newRate(3)
	await(a.t, "a denial", func() error {
		d, err := a.Check(a.t.Context(), r)
		if d.Allowed {
			return errors.New("it was allowed")
		}
		return err
	})
	return r
}

func (a *app) wantUsed(r client.Rate, want int64) {
	a.t.Helper()
	if got := a.used(r); got != want {
		a.t.Fatalf("%s has used %d, want %d", r.Key, got, want)
	}
}

// awaitForgotten allows for the moment for which a sidecar remembers a denial.
func (a *app) awaitForgotten(r client.Rate) {
	a.t.Helper()
	await(a.t, "the usage of "+r.Key+" to be forgotten", func() error {
		if a.used(r) != 0 {
			return errors.New("it still counts")
		}
		return nil
	})
}

// meter checks one key over and over, and counts the outcomes.
type meter struct {
	app      *app
	rate     client.Rate
	stop     func()
	allowed  atomic.Int64
	failures []error
}

// startMeter returns after the first check.
func (a *app) startMeter() *meter {
	m := &meter{app: a, rate: a.scene.newRate(ampleLimit)}
	m.stop = repeat(a.t, func() {
		if _, err := a.Check(a.t.Context(), m.rate); err != nil {
			m.failures = append(m.failures, err)
		} else {
			m.allowed.Add(1)
		}
	})
	m.awaitMore()
	return m
}

// awaitMore returns once a check that began after this call has been allowed.
func (m *meter) awaitMore() {
	m.app.t.Helper()
	enough := m.allowed.Load() + 2
	await(m.app.t, "more checks", func() error {
		if m.allowed.Load() < enough {
			return errors.New("none is allowed")
		}
		return nil
	})
}

// wantUnaffected stops the meter. No check may have failed or been miscounted.
func (m *meter) wantUnaffected() {
	m.app.t.Helper()
	m.wantCounted()
	if len(m.failures) > 0 {
		m.app.t.Fatalf("%d checks failed, the first with: %v", len(m.failures), m.failures[0])
	}
}

// wantCounted stops the meter. Every check that was allowed must count.
func (m *meter) wantCounted() {
	m.app.t.Helper()
	m.awaitMore()
	m.stop()
	m.wantAtLeast(m.allowed.Load())
}

// wantAtLeast stops the meter. A check that failed may count, but none twice.
func (m *meter) wantAtLeast(least int64) {
	m.app.t.Helper()
	m.stop()
	for _, err := range m.failures {
		wantError(m.app.t, "a check that failed", err, client.ErrUnavailable)
	}
	most := m.allowed.Load() + int64(len(m.failures))
	if used := m.app.used(m.rate); used < least || used > most {
		m.app.t.Fatalf("%d units count, want %d to %d", used, least, most)
	}
}
