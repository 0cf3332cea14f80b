package ratelimit_test

import (
	"encoding/base64"
	"encoding/binary"
	"maps"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
)

// Some spoiled values still read as usage, so a call may also be answered. The
// server is private, because a script that loops would hang it.
func TestASpoiledFieldIsBlamedAndHangsNothing(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	f := newFixture(t, rig.URL).with(t, `p: {limits: [{limit: 40, window: 1h}], block_for: 1m}`)
	ctx, client, key := t.Context(), rig.Servers[0].Client, f.store.PolicyKey("", "p", "k")
	f.reset(t, under("p", "k", 1))
	for range 30 {
		f.clock.Advance(time.Second)
		ask(t, f.Check, under("p", "k", 1))
	}
	ask(t, f.Check, under("p", "k", 40))
	fields := client.HGetAll(ctx, key).Val()
	if len(fields) != 4 {
		t.Fatalf("got %q, want a log, its middle, a lockout and a reset", fields)
	}

	store := func(fields map[string]string) {
		client.Del(ctx, key)
		if err := client.HSet(ctx, key, fields).Err(); err != nil {
			t.Fatal(err)
		}
		f.RoomOn(key)
	}
	// In the second round the log's front has left the window, so its middle is read.
	for _, later := range []time.Duration{0, time.Hour - 15*time.Second} {
		f.clock.Advance(later)
		for field, value := range fields {
			for _, spoiled := range storetest.Spoiled(value) {
				store(fields)
				charge := ask(t, f.Record, under("p", "k", 1)).Charge
				changed := maps.Clone(fields)
				changed[field] = spoiled
				store(changed)

				d, checkErr := f.Check(ctx, under("p", "k", 39))
				if d.Used < 0 || d.Used >= 1<<53 || d.Reset < 0 || d.RetryAfter < 0 {
					t.Fatalf("with %q in %s: got %+v, which no reply can carry", spoiled, field, d)
				}
				_, recordErr := f.Record(ctx, under("p", "k", 1))
				_, settleErr := f.Settle(ctx, under("p", "k", 0), charge)
				for _, err := range []error{checkErr, recordErr, settleErr, f.Reset(ctx, under("p", "k", 1))} {
					if err != nil {
						storetest.WantForeign(t, err, key)
					}
				}
			}
		}
	}
	f.wantUsed(t, under("p", "clean", 1), 0)
}

func TestAForeignMarkFailsItsOwnSettleOnly(t *testing.T) {
	env := redistest.Shared(t, "single")
	f, client, c := newFixture(t, env.URL), env.Rig.Servers[0].Client, inline("k", 10, 1, time.Hour)
	for _, command := range []string{"set", "lpush"} {
		charge := ask(t, f.Check, c).Charge
		packed, _ := base64.RawURLEncoding.DecodeString(charge)
		key := f.store.SettledKey("", binary.BigEndian.Uint64(packed[22:]))
		client.Do(t.Context(), command, key, "x")
		_, err := f.Settle(t.Context(), inline("k", 10, 0, time.Hour), charge)
		storetest.WantForeign(t, err, key)
	}
	f.wantSettled(t, c, ask(t, f.Check, c).Charge, 0, true)
	f.wantUsed(t, c, 2)
}
