package ratelimit_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/ratelimit"
	"github.com/sluice/sluice/pkg/ratelimit/policy"
	"github.com/sluice/sluice/pkg/store"
)

func TestTimelines(t *testing.T) {
	const m, never = time.Minute, ratelimit.Never
	type step struct {
		after        time.Duration
		times        int
		limit, cost  int64
		allowed      int // of those times
		remaining    int64
		retry, reset time.Duration
	}
	timelines := []struct {
		name   string
		window time.Duration
		steps  []step
	}{
		{"twenty calls in one instant", m, []step{{0, 20, 5, 1, 5, 0, m, m}}},
		{"no burst on top of the limit", 30 * m, []step{
			{0, 20, 17, 1, 17, 0, 30 * m, 30 * m},
			{15 * m, 20, 17, 1, 0, 0, 15 * m, 15 * m},
			{15*m - time.Microsecond, 1, 17, 1, 0, 0, time.Microsecond, time.Microsecond},
			{time.Microsecond, 20, 17, 1, 17, 0, 30 * m, 30 * m},
		}},
		{"retry counts from the first call", 10 * m, []step{{0, 1, 1, 1, 1, 0, 0, 10 * m}, {6 * m, 1, 1, 1, 0, 0, 4 * m, 4 * m}}},
		{"denials cost nothing", 4 * m, []step{
			{0, 1, 2, 1, 1, 1, 0, 4 * m},
			{m, 1, 2, 1, 1, 0, 0, 4 * m},
			{m, 1, 2, 1, 0, 0, 2 * m, 3 * m},
			{m, 1, 2, 1, 0, 0, m, 2 * m},
			{m, 1, 2, 1, 1, 0, 0, 4 * m},
		}},
		{"a raised limit keeps the history", 60 * m, []step{{0, 50, 10, 1, 10, 0, 60 * m, 60 * m}, {m, 50, 20, 1, 10, 0, 59 * m, 60 * m}}},
		{"a lowered limit waits for enough to leave", 10 * m, []step{
			{0, 1, 9, 3, 1, 6, 0, 10 * m},
			{m, 1, 9, 3, 1, 3, 0, 10 * m},
			{m, 1, 9, 3, 1, 0, 0, 10 * m},
			{m, 1, 4, 1, 0, 0, 8 * m, 9 * m},
		}},
		{"a cost above the limit never fits", m, []step{{0, 1, 10, 5, 1, 5, 0, m}, {0, 1, 10, 100, 0, 5, never, m}}},
		{"limit 0", m, []step{{0, 1, 0, 1, 0, 0, never, 0}}},
		{"the largest numbers", policy.MaxWindow, []step{
			{0, 1, 1e12, 1e12 - 1, 1, 1, 0, policy.MaxWindow},
			{m, 2, 1e12, 1, 1, 0, policy.MaxWindow - m, policy.MaxWindow},
		}},
		{"the clock steps back", 10 * m, []step{
			{0, 1, 2, 1, 1, 1, 0, 10 * m},
			{-20 * m, 5, 2, 1, 1, 0, 30 * m, 30 * m},
			{29 * m, 1, 2, 1, 0, 0, m, m},
			{m, 5, 2, 1, 2, 0, 10 * m, 10 * m},
		}},
	}
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, env.URL)
		for _, timeline := range timelines {
			for i, want := range timeline.steps {
				f.clock.Advance(want.after)
				got := step{after: want.after, times: want.times, limit: want.limit, cost: want.cost}
				for range want.times {
					d := f.check(t, timeline.name, want.limit, want.cost, timeline.window)
					if d.Allowed {
						got.allowed++
					}
					if d.Allowed != (d.Charge != "") {
						t.Errorf("%s: allowed is %t with the charge %q", timeline.name, d.Allowed, d.Charge)
					}
					got.remaining, got.retry, got.reset = d.Remaining, d.RetryAfter, d.Reset
				}
				if got != want {
					t.Errorf("%s, step %d:\n got %+v\nwant %+v", timeline.name, i, got, want)
				}
			}
		}
	})
}

func TestRetryAfterIsTrueOnRedisOwnClock(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := open(t, store.Options{URL: env.URL})
		for denials := 0; denials < 5; {
			d := f.check(t, "k", 2, 1, 40*time.Millisecond)
			if d.Allowed {
				continue
			}
			denials++
			time.Sleep(d.RetryAfter) // the promise under test
			if !f.check(t, "k", 2, 1, 40*time.Millisecond).Allowed {
				t.Fatalf("still denied after %v", d.RetryAfter)
			}
		}
	})
}

func TestKeysAndWindowsAndNamespacesAreApart(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		for range 2 {
			f := newFixture(t, env.URL)
			for _, key := range []string{"a", "A", "{a}", "%7Ba%7D", "a\n", "a\x00", "*", "60000:a", "é", strings.Repeat("x", 1024)} {
				for _, window := range []time.Duration{time.Minute, time.Hour} {
					if first, second := f.check(t, key, 1, 1, window), f.check(t, key, 1, 1, window); !first.Allowed || second.Allowed {
						t.Errorf("%q per %v: allowed %t, then %t", key, window, first.Allowed, second.Allowed)
					}
				}
			}
		}
	})
}

func TestALogIsSmallAndHasATTLThatCoversIt(t *testing.T) {
	env := redistest.Shared(t, "single")
	f, redis := newFixture(t, env.URL), env.Rig.Servers[0].Client
	const window = time.Hour
	key := f.store.RateKey("busy", window.Milliseconds())
	var largest int64
	// Two charges in each bucket of the window, and a burst now and then, is the worst case.
	for i := range 1500 {
		if i%600 < 300 {
			f.clock.Advance(window / 256)
		} else {
			f.clock.Advance(time.Millisecond)
		}
		f.check(t, "busy", 1e12, 1e6, window)
		largest = max(largest, redis.MemoryUsage(t.Context(), key, 0).Val())
		if ttl := redis.PTTL(t.Context(), key).Val(); ttl < window-time.Minute || ttl > window*5/4+store.ExpirySlack {
			t.Fatalf("after charge %d the TTL is %v", i, ttl)
		}
	}
	if largest < 3000 || largest > 4096 {
		t.Errorf("the log took up to %d bytes, want a full one in 4 KB", largest)
	}

	f.clock.Advance(window)
	f.check(t, "busy", 1, 1, window)
	if size := redis.MemoryUsage(t.Context(), key, 0).Val(); size > 500 {
		t.Errorf("a log with one charge left takes %d bytes", size)
	}
}

func TestTheTTLMovesWithTheCharges(t *testing.T) {
	env := redistest.Shared(t, "single")
	f, redis := newFixture(t, env.URL), env.Rig.Servers[0].Client
	key := f.store.RateKey("k", time.Hour.Milliseconds())
	for range 6 {
		f.check(t, "k", 100, 1, time.Hour)
		left := redis.PTTL(t.Context(), key).Val()
		if left < time.Hour {
			t.Fatalf("the key has %v left, less than its newest charge", left)
		}
		// Redis's TTLs don't follow the fake clock by themselves.
		f.clock.Advance(10 * time.Minute)
		redis.PExpire(t.Context(), key, left-10*time.Minute)
	}
}

func TestEmbeddedKeysOutliveTheirWindow(t *testing.T) {
	f := open(t, store.Options{URL: store.Embedded})
	// The embedded server takes a second off every TTL at once. Run until it has.
	const window = 300 * time.Millisecond
	var lastAllowed time.Time
	for began := time.Now(); time.Since(began) < store.ExpirySlack+window; {
		if sent := time.Now(); f.check(t, "k", 1, 1, window).Allowed {
			if gap := time.Since(lastAllowed); gap < window {
				t.Fatalf("two were allowed within %v", gap)
			}
			lastAllowed = sent
		}
	}
}

func TestBadChecksChangeNothing(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	f := newFixture(t, rig.URL)
	one := new(int64(1))
	for mention, checks := range map[string][]ratelimit.Check{
		"key":    {{Limit: one, Window: time.Minute}, {Key: strings.Repeat("x", 1025), Limit: one, Window: time.Minute}, {Key: "\xff", Limit: one, Window: time.Minute}},
		"limit":  {{Key: "k", Window: time.Minute}, {Key: "k", Limit: new(int64(-1)), Window: time.Minute}, {Key: "k", Limit: new(int64(1e12 + 1)), Window: time.Minute}},
		"window": {{Key: "k", Limit: one}, {Key: "k", Limit: one, Window: policy.MinWindow - 1}, {Key: "k", Limit: one, Window: policy.MaxWindow + 1}},
		"cost":   {{Key: "k", Limit: one, Window: time.Minute, Cost: new(int64(0))}, {Key: "k", Limit: one, Window: time.Minute, Cost: new(int64(1e12 + 1))}},
	} {
		for _, c := range checks {
			_, err := f.Check(t.Context(), c)
			storetest.WantFault(t, err, fault.InvalidRequest, mention)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.Check(cancelled, ratelimit.Check{Key: "k", Limit: one, Window: time.Minute}); !errors.Is(err, context.Canceled) {
		t.Errorf("with a cancelled context: %v", err)
	}
	f.check(t, "denied", 0, 1, time.Minute)
	if keys := rig.Servers[0].Client.Keys(t.Context(), "*").Val(); len(keys) > 0 {
		t.Errorf("Redis has %q", keys)
	}
}

func TestForeignDataFailsItsOwnKeyOnly(t *testing.T) {
	env := redistest.Shared(t, "single")
	f, redis := newFixture(t, env.URL), env.Rig.Servers[0].Client
	redis.Set(t.Context(), f.store.RateKey("string", 60000), "x", time.Minute)
	redis.HSet(t.Context(), f.store.RateKey("short", 60000), "60000", "x")
	redis.HSet(t.Context(), f.store.RateKey("version", 60000), "60000", strings.Repeat("x", 28))
	for _, key := range []string{"string", "short", "version"} {
		_, err := f.Check(t.Context(), ratelimit.Check{Key: key, Limit: new(int64(1)), Window: time.Minute})
		storetest.WantFault(t, err, fault.Misconfigured, f.store.RateKey(key, 60000))
	}
	if !f.check(t, "clean", 1, 1, time.Minute).Allowed {
		t.Error("another key was denied")
	}
}

func TestFlushedScriptsLoseNothing(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	f := newFixture(t, rig.URL)
	f.check(t, "k", 10, 1, time.Minute)
	rig.Servers[0].Client.ScriptFlush(t.Context())
	if used := f.check(t, "k", 10, 1, time.Minute).Used; used != 2 {
		t.Errorf("%d counted, want 2", used)
	}
}

func TestALostReplyIsCountedOnce(t *testing.T) {
	proxy := redistest.Proxy(t, redistest.Shared(t, "single").Rig.Servers[0].Addr)
	f := newFixture(t, "redis://"+proxy.Addr)
	f.check(t, "k", 10, 1, time.Minute)
	proxy.LoseNextReply("evalsha")
	_, err := f.Check(t.Context(), ratelimit.Check{Key: "k", Limit: new(int64(10)), Window: time.Minute})
	storetest.WantFault(t, err, fault.Unavailable)
	if used := f.check(t, "k", 10, 1, time.Minute).Used; used != 3 {
		t.Errorf("%d counted, want 3", used)
	}
}

// Merging moves a charge later, so it must not come between a denial and its retry.
func TestRetryAfterAllowsForMerging(t *testing.T) {
	env := redistest.Shared(t, "single")
	f, redis := newFixture(t, env.URL), env.Rig.Servers[0].Client
	small := ratelimit.Check{Key: "k", Limit: new(int64(1000)), Window: time.Hour}
	for used := int64(1); used <= 400; used++ {
		f.clock.Advance(time.Second)
		// This one waits for a charge that is about to merge with the next.
		large := small
		large.Cost = new(1000 - min(used-1, 129))
		decisions, err := f.together([]ratelimit.Check{small, large})
		if err != nil {
			t.Fatal(err)
		}
		if again := f.check(t, "k", 1000, *large.Cost, time.Hour); again.Allowed || again.RetryAfter != decisions[1].RetryAfter {
			t.Fatalf("with %d used, told to retry after %v, and then after %v", used, decisions[1].RetryAfter, again.RetryAfter)
		}
	}

	key := f.store.RateKey("k", time.Hour.Milliseconds())
	before := redis.HGetAll(t.Context(), key).Val()
	f.clock.Advance(time.Hour - 100*time.Second)
	if f.check(t, "k", 1, 1, time.Hour).Allowed || !maps.Equal(before, redis.HGetAll(t.Context(), key).Val()) {
		t.Error("a denial changed the log")
	}
}
