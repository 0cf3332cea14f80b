package test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
)

// The API's paths and replies are spelled out again here, so that a change to
// the product's can't pass unseen.
const (
	checkPath   = "/v1/rate/check"
	acquirePath = "/v1/locks/acquire"
	extendPath  = "/v1/locks/extend"
	releasePath = "/v1/locks/release"
	inspectPath = "/v1/locks/inspect"

	maxBodyBytes  = 1 << 20
	byteOrderMark = "\uFEFF"

	// roomyCheck is allowed as often as any test sends it.
	roomyCheck = `{"key":"k","limit":1000000,"window":"1h"}`
)

type decision struct {
	Allowed                bool
	Limit, Used, Remaining int64
	RetryAfterMs           *int64 `json:"retry_after_ms"`
	ResetMs                int64  `json:"reset_ms"`
	Charge                 string
}

type grant struct {
	Lease      string
	Token      int64
	ValidForMs int64 `json:"valid_for_ms"`
	WaitedMs   int64 `json:"waited_ms"`
}

type holder struct {
	Owner       string
	Token       int64
	ExpiresInMs int64 `json:"expires_in_ms"`
}

type lockState struct {
	Name    string
	Holders []holder
	Waiters int
}

func leaseBody(lease string) string { return fmt.Sprintf(`{"lease":%q}`, lease) }

// hold takes a free lock for an hour.
func (d door) hold(t *testing.T, name string) grant {
	t.Helper()
	return decode[grant](t, d.post(t, acquirePath, fmt.Sprintf(`{"name":%q,"ttl":"1h"}`, name)), http.StatusOK)
}

// queue returns once a new caller waits for the lock, last in line. It waits until ctx ends.
func (d door) queue(ctx context.Context, t *testing.T, name string) *future[reply] {
	t.Helper()
	ahead := d.inspect(t, name).Waiters
	waiter := inBackground(t, func() (reply, error) {
		return d.exchange(ctx, t, http.MethodPost, acquirePath, fmt.Sprintf(`{"name":%q,"ttl":"1h","wait":"1h"}`, name))
	})
	d.awaitWaiters(t, name, ahead+1)
	return waiter
}

func awaitGrant(t *testing.T, waiter *future[reply]) grant {
	t.Helper()
	return decode[grant](t, waiter.await(t, "the waiter's turn"), http.StatusOK)
}

func (d door) extend(t *testing.T, body string) (validForMs int64) {
	t.Helper()
	return decode[grant](t, d.post(t, extendPath, body), http.StatusOK).ValidForMs
}

func (d door) release(t *testing.T, lease string) (released bool) {
	t.Helper()
	return decode[struct{ Released bool }](t, d.post(t, releasePath, leaseBody(lease)), http.StatusOK).Released
}

func (d door) inspect(t *testing.T, name string) lockState {
	t.Helper()
	return decode[lockState](t, d.get(t, inspectPath+"?name="+url.QueryEscape(name)), http.StatusOK)
}

// soleHolder wants the lock to be held.
func (d door) soleHolder(t *testing.T, name string) holder {
	t.Helper()
	holders := d.inspect(t, name).Holders
	if len(holders) != 1 {
		t.Fatalf("the holders of %q are %+v, want one", name, holders)
	}
	return holders[0]
}

func (d door) awaitWaiters(t *testing.T, name string, count int) {
	t.Helper()
	redistest.Eventually(t, fmt.Sprintf("%d to wait for %q", count, name), func() bool { return d.inspect(t, name).Waiters == count })
}

func (d door) awaitFree(t *testing.T, name string) {
	t.Helper()
	redistest.Eventually(t, fmt.Sprintf("%q to be free", name), func() bool { return len(d.inspect(t, name).Holders) == 0 })
}

// awaitRenewal runs cause, and returns once the holder's deadline has moved.
func (d door) awaitRenewal(t *testing.T, name string, cause func()) {
	t.Helper()
	timeLeft := func() time.Duration { return time.Duration(d.soleHolder(t, name).ExpiresInMs) * time.Millisecond }
	// Reading the clock after the first call and before the others keeps a slow
	// call from looking like a renewal. The margin covers rounding.
	left := timeLeft()
	latestOldDeadline := time.Now().Add(left + 2*time.Millisecond)
	cause()
	redistest.Eventually(t, fmt.Sprintf("the lease on %q to be renewed", name), func() bool {
		asked := time.Now()
		return asked.Add(timeLeft()).After(latestOldDeadline)
	})
}
