package test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
)

func TestModesAndNames(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newFleet(t, env.URL).start(t)
		for name, run := range map[string]func(t *testing.T, s *sidecar){
			"shared":           waitingWriterHoldsBackLaterReaders,
			"permits":          smallestPermitsBoundTheHolders,
			"names":            namesShareOneLease,
			"all or none":      refusedNamesAreAllLeftFree,
			"opposite orders":  namesInOppositeOrdersAreBothServed,
			"a list of one":    listOfOneNameHasTokens,
			"one of them lost": leaseIsLostWithAnyOfItsNames,
		} {
			t.Run(name, func(t *testing.T) { run(t, s) })
		}
	})
}

func waitingWriterHoldsBackLaterReaders(t *testing.T, s *sidecar) {
	const reader = `"name":"book","shared":true`
	first, second := s.acquire(t, reader), s.acquire(t, reader)
	wantEqual(t, "the second token is larger", second.Token > first.Token, true)
	s.extend(t, fmt.Sprintf(`{"lease":%q,"ttl":"3h"}`, second.Lease))
	holders := s.inspect(t, "book").Holders
	wantEqual(t, "holders", len(holders), 2)
	for _, h := range holders {
		wantNearly(t, "expires_in_ms", h.ExpiresInMs, map[int64]time.Duration{first.Token: time.Hour, second.Token: 3 * time.Hour}[h.Token])
	}

	writer := s.queue(t.Context(), t, "book")
	s.wantRefused(t, reader)
	s.release(t, first.Lease)
	wantEqual(t, "the holder's token", s.soleHolder(t, "book").Token, second.Token)
	s.release(t, second.Lease)
	wantEqual(t, "the writer's token is larger", awaitGrant(t, writer).Token > second.Token, true)
	s.wantRefused(t, reader)
}

func smallestPermitsBoundTheHolders(t *testing.T, s *sidecar) {
	const pool = `"name":"pool",`
	strict := s.acquire(t, pool+`"permits":2`)
	s.wantRefused(t, pool+`"permits":1`)
	s.acquire(t, pool+`"permits":3`)
	for _, mode := range []string{`"permits":2`, `"permits":3`, `"shared":true`} {
		s.wantRefused(t, pool+mode)
	}
	s.release(t, strict.Lease)
	s.acquire(t, pool+`"shared":true`)
	s.acquire(t, pool+`"permits":3`)
	s.wantRefused(t, pool+`"shared":true`)
}

// wantTokens wants the tokens to be those of the names' holders, and no others.
func wantTokens(t *testing.T, s *sidecar, tokens map[string]int64, names ...string) {
	t.Helper()
	wantEqual(t, "tokens", len(tokens), len(names))
	for _, name := range names {
		wantEqual(t, "the token of "+name, tokens[name], s.soleHolder(t, name).Token)
	}
}

func namesShareOneLease(t *testing.T, s *sidecar) {
	// Enough to be on every shard of a Cluster.
	names := numbered("account-", 12)
	g := s.acquire(t, `"names":`+jsonOf(names))
	wantNearly(t, "valid_for_ms", g.ValidForMs, time.Hour)
	wantTokens(t, s, g.Tokens, names...)

	wantNearly(t, "valid_for_ms", s.extend(t, fmt.Sprintf(`{"lease":%q,"ttl":"3h"}`, g.Lease)), 3*time.Hour)
	for _, name := range names {
		wantNearly(t, "expires_in_ms", s.soleHolder(t, name).ExpiresInMs, 3*time.Hour)
	}

	wantEqual(t, "released", s.release(t, g.Lease), true)
	for name, token := range s.acquire(t, `"names":`+jsonOf(names)).Tokens {
		wantEqual(t, "the next token is larger", token > g.Tokens[name], true)
	}
	wantPowerless(t, s, g)
}

func refusedNamesAreAllLeftFree(t *testing.T, s *sidecar) {
	held := s.hold(t, "m")
	for _, wait := range []string{"0s", "20ms"} {
		refusal := s.wantRefused(t, `"names":["z","m","a"],"ttl":"1h","wait":"`+wait+`"`)
		wantMention(t, refusal.Message, `"m"`)
		wantSame(t, "the holders' tokens", tokensOf(refusal.Holders), []int64{held.Token})
		s.release(t, s.acquire(t, `"names":["a","z"]`).Lease)
	}
}

func namesInOppositeOrdersAreBothServed(t *testing.T, s *sidecar) {
	held := s.acquire(t, `"names":["left","right"]`)
	var waiters []*future[reply]
	for _, names := range []string{`["left","right"]`, `["right","left"]`} {
		waiters = append(waiters, inBackground(t, func() (reply, error) {
			return s.exchange(t.Context(), t, http.MethodPost, acquirePath, `{"ttl":"1h","wait":"1h","names":`+names+`}`)
		}))
		redistest.Eventually(t, "the caller to queue", func() bool {
			return s.inspect(t, "left").Waiters+s.inspect(t, "right").Waiters == len(waiters)
		})
	}
	for _, waiter := range waiters {
		s.release(t, held.Lease)
		held = awaitGrant(t, waiter)
		wantTokens(t, s, held.Tokens, "left", "right")
	}
}

func listOfOneNameHasTokens(t *testing.T, s *sidecar) {
	wantTokens(t, s, s.acquire(t, `"names":["once"]`).Tokens, "once")
	wantTokens(t, s, s.acquire(t, `"names":["twice","twice"]`).Tokens, "twice")
}

func leaseIsLostWithAnyOfItsNames(t *testing.T, s *sidecar) {
	g := s.acquire(t, `"names":["kept","taken"]`)
	s.breakLock(t, "taken")
	wantPowerless(t, s, g)
	s.hold(t, "kept")
}
