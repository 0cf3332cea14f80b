package lock_test

import (
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/lock"
	"github.com/sluice/sluice/pkg/store"
)

func TestAListingPassesOverForeignKeys(t *testing.T) {
	redistest.EachReal(t, func(t *testing.T, env redistest.Env) {
		s := newSite(t, store.Options{URL: env.URL})
		s.take("clean")
		for _, command := range [][]any{{"set", "x"}, {"hset", "x", "y"}, {"lpush", "x"}, {"zadd", 0, "x"}} {
			key := s.store.LockKey(command[0].(string))
			must(must(env.Rig.PrimaryFor(key)).Client.Do(t.Context(), slices.Insert(command, 1, any(key))...).Result())
		}
		var names []string
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := s.List(t.Context(), "", cursor)
			if err != nil {
				t.Fatal(err)
			}
			for _, state := range page.Locks {
				names = append(names, state.Name)
			}
			cursor = page.Cursor
		}
		if !slices.Equal(slices.Compact(names), []string{"clean"}) {
			t.Errorf("listed %q, want only the clean lock", names)
		}
	})
}

// Some spoiled values still read as a lock, so a call may also be answered. The
// server is private, because a script that loops would hang it.
func TestASpoiledMemberIsBlamedAndHangsNothing(t *testing.T) {
	rig, clock := redistest.Start(t, redisrig.StartSingle, redisrig.Options{}), storetest.NewClock()
	s, client := newSite(t, store.Options{URL: rig.URL, Clock: clock.Now, Logger: slog.New(slog.DiscardHandler)}), rig.Servers[0].Client
	ctx, key := t.Context(), s.store.LockKey("n")
	held := s.takeAs(lock.Request{Name: "n", TTL: new(long), Owner: "o"})
	waiter := s.queue("n")
	members := must(client.ZRange(ctx, key, 0, -1).Result())
	waiter.cancel()
	_ = waiter.failure()

	try := func(members []string) {
		t.Helper()
		var scored []redis.Z
		for _, member := range members {
			scored = append(scored, redis.Z{Member: member})
		}
		client.Del(ctx, key)
		must(client.ZAdd(ctx, key, scored...).Result())
		state, inspectErr := s.Inspect(ctx, "n")
		for _, h := range state.Holders {
			if !utf8.ValidString(h.Owner) || h.ExpiresIn <= 0 || h.Token >= 1<<53 {
				t.Fatalf("%q shows as %+v, which no reply can carry", members, h)
			}
		}
		_, extendErr := s.Extend(ctx, held.Lease, nil)
		_, acquireErr := s.try("n")
		_, breakErr := s.Break(ctx, "n", nil)
		for _, err := range []error{inspectErr, extendErr, acquireErr, breakErr} {
			if err != nil && !errors.Is(err, fault.LockHeld) && !errors.Is(err, fault.LeaseLost) {
				storetest.WantForeign(t, err, key)
			}
		}
	}
	// In the second round everything has expired, which runs the loops that clear up.
	for _, later := range []time.Duration{0, 2 * long} {
		clock.Advance(later)
		for i, member := range members {
			for _, spoiled := range storetest.Spoiled(member) {
				try(slices.Replace(slices.Clone(members), i, i+1, spoiled))
			}
		}
	}

	// Lua would round this ask, and so never find the record again to remove it.
	const id = "0123456789abcdef"
	try([]string{members[0], "e\x00\x00\x00\x00\x00\x00\x01" + id, "i" + id + "T" + string(make([]byte, 16)) + "\xf0\x00\x00\x00\x00\x00\x01"})
	s.take("clean")
}
