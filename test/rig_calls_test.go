package test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
)

// The API's paths and replies are spelled out again here, so that a change to
// the product's can't pass unseen.
const (
	checkPath    = "/v1/rate/check"
	checkAllPath = "/v1/rate/check-all"
	peekPath     = "/v1/rate/peek"
	recordPath   = "/v1/rate/record"
	settlePath   = "/v1/rate/settle"
	resetPath    = "/v1/rate/reset"
	policiesPath = "/v1/policies"

	acquirePath = "/v1/locks/acquire"
	extendPath  = "/v1/locks/extend"
	releasePath = "/v1/locks/release"
	inspectPath = "/v1/locks/inspect"
	holdPath    = "/v1/locks/hold"
	listPath    = "/v1/locks"
	breakPath   = "/v1/locks/break"

	maxNames      = 64
	maxChecks     = 64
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
	Tokens     map[string]int64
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

type page struct {
	Locks  []lockState
	Cursor string
}

type breakage struct {
	Broken  bool
	Holders []holder
}

// jsonOf is for text that Go would quote in another way than JSON does.
func jsonOf[T string | []string](value T) string {
	encoded, _ := json.Marshal(value) // strings always can be
	return string(encoded)
}

func leaseBody(lease string) string { return fmt.Sprintf(`{"lease":%q}`, lease) }

// hold takes a free lock for an hour.
func (d door) hold(t *testing.T, name string) grant {
	t.Helper()
	return d.acquire(t, `"name":`+jsonOf(name))
}

// acquire wants a request with these fields to be granted, for an hour.
func (d door) acquire(t *testing.T, fields string) grant {
	t.Helper()
	return decode[grant](t, d.post(t, acquirePath, `{"ttl":"1h",`+fields+`}`), http.StatusOK)
}

// wantRefused wants a request with these fields to find the lock held.
func (d door) wantRefused(t *testing.T, fields string) apiError {
	t.Helper()
	return d.post(t, acquirePath, `{`+fields+`}`).wantError(t, http.StatusConflict, "lock_held")
}

// wantStillHeld queues for a moment, so that a release in the background would show.
func (d door) wantStillHeld(t *testing.T, name string) {
	t.Helper()
	d.wantRefused(t, `"wait":"100ms","name":`+jsonOf(name))
}

// holdMany takes the names that are the prefix and a number, and returns them sorted.
func (d door) holdMany(t *testing.T, prefix string, count int) []string {
	t.Helper()
	names := numbered(prefix, count)
	for some := range slices.Chunk(names, maxNames) {
		d.acquire(t, `"names":`+jsonOf(some))
	}
	return names
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s%04d", prefix, i)
	}
	return names
}

func (d door) breakLock(t *testing.T, name string) breakage {
	t.Helper()
	return decode[breakage](t, d.post(t, breakPath, `{"name":`+jsonOf(name)+`}`), http.StatusOK)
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
