package test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
)

func TestLocks(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newFleet(t, env.URL).start(t)
		for name, run := range map[string]func(t *testing.T, s *sidecar, name string){
			"defaults":                    lockDefaults,
			"held":                        heldLockNamesItsHolder,
			"extend":                      extendNeverShortens,
			"release":                     releasedLeaseIsOver,
			"expiry":                      expiredLeaseIsOver,
			"order":                       waitersAreServedInOrder,
			"hang-up":                     waiterThatHangsUpLeaves,
			"any text: {a} b&c=d/é 鍵 %41": heldLockNamesItsHolder,
		} {
			t.Run(name, func(t *testing.T) { run(t, s, name) })
		}
	})
}

func lockDefaults(t *testing.T, s *sidecar, name string) {
	hostname, err := os.Hostname()
	must(t, err)
	s.hold(t, name)
	wantEqual(t, "owner", s.soleHolder(t, name).Owner, hostname)
	s.post(t, acquirePath, fmt.Sprintf(`{"name":%q}`, name)).wantError(t, http.StatusConflict, "lock_held")

	g := decode[grant](t, s.post(t, acquirePath, `{"name":"default ttl"}`), http.StatusOK)
	if g.ValidForMs == 0 || g.ValidForMs > 10_000 {
		t.Errorf("valid_for_ms = %d, want up to 10 s", g.ValidForMs)
	}
}

func heldLockNamesItsHolder(t *testing.T, s *sidecar, name string) {
	g := decode[grant](t, s.post(t, acquirePath, fmt.Sprintf(`{"name":%q,"ttl":"1h","owner":"web-1"}`, name)), http.StatusOK)
	wantNearly(t, "valid_for_ms", g.ValidForMs, time.Hour)
	wantHolder := func(holders []holder) {
		t.Helper()
		if len(holders) != 1 || holders[0].Owner != "web-1" || holders[0].Token != g.Token {
			t.Fatalf("holders = %+v, want web-1 with token %d", holders, g.Token)
		}
		wantNearly(t, "expires_in_ms", holders[0].ExpiresInMs, time.Hour)
	}

	for _, wait := range []string{"0s", "20ms"} {
		refusal := s.post(t, acquirePath, fmt.Sprintf(`{"name":%q,"wait":%q}`, name, wait))
		wantHolder(refusal.wantError(t, http.StatusConflict, "lock_held", name, "web-1").Holders)
		wantEqual(t, "the refusal has the lease", strings.Contains(refusal.body, g.Lease), false)
	}
	state := s.inspect(t, name)
	wantHolder(state.Holders)
	wantEqual(t, "name", state.Name, name)
	wantEqual(t, "waiters", state.Waiters, 0)
	// The OpenAPI file leaves no other field for it to be in.
	wantEqual(t, "inspect has the lease", strings.Contains(fmt.Sprint(state), g.Lease), false)
}

func extendNeverShortens(t *testing.T, s *sidecar, name string) {
	g := s.hold(t, name)
	for _, step := range []struct {
		ttl  string
		want time.Duration
	}{
		{`null`, time.Hour},
		{`"3h"`, 3 * time.Hour},
		{`"2h"`, 3 * time.Hour},
		{`null`, 3 * time.Hour},
	} {
		wantNearly(t, "valid_for_ms with ttl "+step.ttl, s.extend(t, fmt.Sprintf(`{"lease":%q,"ttl":%s}`, g.Lease, step.ttl)), step.want)
		held := s.soleHolder(t, name)
		wantNearly(t, "expires_in_ms with ttl "+step.ttl, held.ExpiresInMs, step.want)
		wantEqual(t, "token", held.Token, g.Token)
	}
}

func releasedLeaseIsOver(t *testing.T, s *sidecar, name string) {
	g := s.hold(t, name)
	wantEqual(t, "released", s.release(t, g.Lease), true)
	wantOver(t, s, name, g)
}

func expiredLeaseIsOver(t *testing.T, s *sidecar, name string) {
	// The wait lets a busy machine try again, if the lease is spent before it is confirmed.
	g := decode[grant](t, s.post(t, acquirePath, fmt.Sprintf(`{"name":%q,"ttl":"500ms","wait":"20s"}`, name)), http.StatusOK)
	s.awaitFree(t, name)
	wantOver(t, s, name, g)
}

// wantOver wants a lease to be powerless, over the free lock and over its next holder.
func wantOver(t *testing.T, s *sidecar, name string, old grant) {
	t.Helper()
	wantPowerless(t, s, old)
	wantEqual(t, "holders", len(s.inspect(t, name).Holders), 0)
	next := s.hold(t, name)
	wantEqual(t, "the next token is larger", next.Token > old.Token, true)
	wantPowerless(t, s, old)
	wantEqual(t, "the holder's token", s.soleHolder(t, name).Token, next.Token)
}

func wantPowerless(t *testing.T, s *sidecar, g grant) {
	t.Helper()
	s.post(t, extendPath, leaseBody(g.Lease)).wantError(t, http.StatusGone, "lease_lost")
	wantEqual(t, "released", s.release(t, g.Lease), false)
}

func waitersAreServedInOrder(t *testing.T, s *sidecar, name string) {
	wantServedInOrder(t, name, s, s, s)
}

// wantServedInOrder queues one waiter at each of the sidecars.
func wantServedInOrder(t *testing.T, name string, sidecars ...*sidecar) {
	t.Helper()
	held := sidecars[0].hold(t, name)
	var waiters []*future[reply]
	for _, s := range sidecars {
		waiters = append(waiters, s.queue(t.Context(), t, name))
	}
	for _, waiter := range waiters {
		wantEqual(t, "released", sidecars[0].release(t, held.Lease), true)
		sidecars[0].post(t, acquirePath, fmt.Sprintf(`{"name":%q}`, name)).wantError(t, http.StatusConflict, "lock_held")
		next := awaitGrant(t, waiter)
		wantEqual(t, "the next token is larger", next.Token > held.Token, true)
		held = next
	}
	wantEqual(t, "the last has waited", held.WaitedMs > 0, true)
}

func waiterThatHangsUpLeaves(t *testing.T, s *sidecar, name string) {
	held := s.hold(t, name)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	s.queue(ctx, t, name)
	second := s.queue(t.Context(), t, name)
	hangUp()
	s.awaitWaiters(t, name, 1)
	s.release(t, held.Lease)
	awaitGrant(t, second)
}

func TestLocksAcrossSidecars(t *testing.T) {
	t.Parallel()
	redistest.EachReal(t, func(t *testing.T, env redistest.Env) {
		f := newFleet(t, env.URL)
		a, b := f.start(t), f.start(t)

		t.Run("one queue", func(t *testing.T) { wantServedInOrder(t, "queue", a, b, b, a) })

		t.Run("a lease is good at another sidecar", func(t *testing.T) {
			g := a.hold(t, "shared")
			b.post(t, acquirePath, `{"name":"shared"}`).wantError(t, http.StatusConflict, "lock_held")
			b.extend(t, leaseBody(g.Lease))
			wantEqual(t, "released", b.release(t, g.Lease), true)
			wantPowerless(t, a, g)
		})

		t.Run("a lease is worthless in another namespace", func(t *testing.T) {
			stranger := newFleet(t, env.URL).start(t)
			ours, theirs := a.hold(t, "private"), stranger.hold(t, "private")
			wantPowerless(t, stranger, ours)
			wantEqual(t, "our holder", a.soleHolder(t, "private").Token, ours.Token)
			wantEqual(t, "their holder", stranger.soleHolder(t, "private").Token, theirs.Token)
		})

		t.Run("a lease is good after a restart", func(t *testing.T) {
			g := a.hold(t, "restart")
			a.Kill()
			successor := a.again(t)
			successor.extend(t, leaseBody(g.Lease))
			wantEqual(t, "released", successor.release(t, g.Lease), true)
		})
	})
}
