package ratelimit_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/pkg/ratelimit"
)

// The plans stand for limits that change.
const modelled = `p: {limits: [{limit: 12, window: 1m}, {limit: 60, window: 20m}], plans: {
  wide: [{limit: 900, window: 1m}, {limit: 2500, window: 20m}],
  narrow: [{limit: 300, window: 1m}, {limit: 200, window: 20m}]}}`

// Every call must agree with a plain list of charges, within the bounds of
// TestWindowAgainstAPlainList, though denials are remembered.
func TestAllCallsAgainstAPlainList(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, env.URL).with(t, modelled)
		keys, seen := 0, map[string]int{}
		rapid.Check(t, func(t *rapid.T) {
			keys++
			run := modelRun{fixture: f, t: t, key: strconv.Itoa(keys), seen: seen, random: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
			for range 3 {
				run.plan = rapid.SampledFrom([]string{"wide", "", "narrow"}).Draw(t, "plan")
				pace := rapid.SampledFrom([]time.Duration{300 * time.Millisecond, 20 * time.Millisecond, 3 * time.Second, 40 * time.Second}).Draw(t, "pace")
				steps := 200
				if env.Rig == nil {
					steps = 25 // its Lua is a hundred times slower
				}
				for range steps {
					f.clock.Advance(time.Microsecond + time.Duration(run.random.Int64N(2*int64(pace))))
					run.step()
				}
			}
		})
		t.Log(seen)
		for _, event := range []string{"remembered denial", "retry", "merged", "refund", "excess", "refused settle", "reset"} {
			if seen[event] == 0 && env.Rig != nil {
				t.Errorf("the runs had no %s", event)
			}
		}
	})
}

type modelRun struct {
	fixture
	t         *rapid.T
	random    *rand.Rand
	seen      map[string]int
	key, plan string

	log plainLog
	// receipts are the charges that were handed out.
	receipts []receipt
}

type receipt struct {
	text  string
	index int
	void  bool
}

func (r *modelRun) checkOf(cost int64) ratelimit.Check {
	return ratelimit.Check{Key: r.key, Policy: "p", Plan: r.plan, Cost: &cost}
}

func (r *modelRun) must(err error) {
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *modelRun) step() {
	cost := 1 + r.random.Int64N(3)*r.random.Int64N(3)
	switch n := r.random.IntN(400); {
	case n == 0:
		r.must(r.Reset(r.t.Context(), r.checkOf(1)))
		r.log, r.seen["reset"] = nil, r.seen["reset"]+1
		for i := range r.receipts {
			r.receipts[i].void = true
		}
	case n < 20:
		d, err := r.Record(r.t.Context(), r.checkOf(cost))
		r.must(err)
		r.charge(d, cost)
	case n < 50:
		d, err := r.Peek(r.t.Context(), r.checkOf(cost*20))
		r.must(err)
		r.compare(d, cost*20, false)
	case n < 130 && len(r.receipts) > 0:
		r.settle(&r.receipts[len(r.receipts)-1-r.random.IntN(1+r.random.IntN(len(r.receipts)))], r.random.Int64N(2)*r.random.Int64N(6))
	default:
		if d := r.checks(cost, 1+r.random.IntN(3)); !d.Allowed && d.RetryAfter < 2*time.Minute && r.random.IntN(8) == 0 {
			r.retry(cost, d.RetryAfter)
		}
	}
}

func (r *modelRun) checks(cost int64, times int) ratelimit.Decision {
	before := r.calls.Load()
	decisions, err := r.together(slices.Repeat([]ratelimit.Check{r.checkOf(cost)}, times))
	r.must(err)
	remembered := r.calls.Load()-before < int64(times)
	if remembered {
		r.seen["remembered denial"]++
	}
	for _, d := range decisions {
		if r.compare(d, cost, remembered); d.Allowed {
			r.charge(d, cost)
		}
	}
	return decisions[times-1]
}

// retry holds promise 6: one microsecond early is too early, and on time it fits.
func (r *modelRun) retry(cost int64, after time.Duration) {
	r.seen["retry"]++
	r.clock.Advance(after - time.Microsecond)
	early := r.checks(cost, 1)
	r.clock.Advance(time.Microsecond)
	if onTime := r.checks(cost, 1); early.Allowed || !onTime.Allowed {
		r.t.Fatalf("told to retry after %v: got %+v just before, and %+v then", after, early, onTime)
	}
}

func (r *modelRun) charge(d ratelimit.Decision, cost int64) {
	r.receipts = append(r.receipts, receipt{text: d.Charge, index: len(r.log)})
	r.log = append(r.log, charge{r.clock.Now(), cost})
}

func (r *modelRun) settle(paid *receipt, cost int64) {
	settled, err := r.Settle(r.t.Context(), r.checkOf(cost), paid.text)
	r.must(err)
	if want := !paid.void && r.clock.Now().Sub(r.log[paid.index].at) <= ratelimit.SettleWithin; settled != want {
		r.t.Fatalf("settled is %t for %+v", settled, paid)
	}
	paid.void = true
	switch {
	case !settled:
		r.seen["refused settle"]++
	case cost <= r.log[paid.index].units:
		r.seen["refund"]++
		r.log[paid.index].units = cost
	default:
		r.seen["excess"]++
		r.log = append(r.log, charge{r.clock.Now(), cost - r.log[paid.index].units})
	}
}

func (r *modelRun) compare(got ratelimit.Decision, cost int64, remembered bool) {
	now, longest := r.clock.Now(), time.Duration(0)
	for _, tier := range got.Tiers {
		lenient := r.log.decide(now, tier.Window, tier.Limit, cost)
		strict := lenient
		if len(r.log.within(now, tier.Window)) > 128 {
			strict = r.log.decide(now, tier.Window+tier.Window/128, tier.Limit, cost)
		}
		if got.Charge != "" {
			tier.Used -= cost
		}
		if !remembered && tier.Used > lenient.Used {
			r.seen["merged"]++
		}
		// A remembered denial may count units that have left in the last 100 ms.
		if tier.Used < lenient.Used || tier.Used > strict.Used && !remembered || tier.RetryAfter < lenient.RetryAfter || tier.RetryAfter > strict.RetryAfter {
			r.t.Fatalf("cost %d after %d charges:\n    got %+v\nlenient %+v\n strict %+v", cost, len(r.log), tier, lenient, strict)
		}
		longest = max(longest, tier.RetryAfter)
	}
	if len(got.Tiers) != 2 || got.RetryAfter != longest || got.Allowed != (longest == 0) {
		r.t.Fatalf("got %+v", got)
	}
}
