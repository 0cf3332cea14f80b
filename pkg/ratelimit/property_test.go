package ratelimit_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/pkg/ratelimit"
	"github.com/sluice/sluice/pkg/ratelimit/policy"
)

type charge struct {
	at    time.Time
	units int64
}

// plainLog is the model: every charge, with its own time, for ever.
type plainLog []charge

// within returns the charges that count at now, if each lasts for span.
func (l plainLog) within(now time.Time, span time.Duration) plainLog {
	first := len(l)
	for first > 0 && now.Sub(l[first-1].at) < span {
		first--
	}
	return l[first:]
}

func (l plainLog) decide(now time.Time, span time.Duration, limit, cost int64) ratelimit.Decision {
	live := l.within(now, span)
	var d ratelimit.Decision
	for _, c := range live {
		d.Used += c.units
	}
	d.Allowed = d.Used+cost <= limit
	if cost > limit {
		d.RetryAfter = ratelimit.Never
		return d
	}
	for excess := d.Used + cost - limit; excess > 0; live = live[1:] {
		excess -= live[0].units
		d.RetryAfter = live[0].at.Add(span).Sub(now)
	}
	return d
}

// The window must decide no more leniently than the plain list, and no more
// strictly than one whose charges last 1/128 longer. With up to 128 charges in
// the window, even after a time with more, it must equal the plain list.
func TestWindowAgainstAPlainList(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, env.URL)
		epoch := f.clock.Now()
		var keys, exact, beyond, merged int
		rapid.Check(t, func(t *rapid.T) {
			keys++
			f.clock.Advance(epoch.Sub(f.clock.Now()))
			run := windowRun{fixture: f, t: t, key: strconv.Itoa(keys)}
			run.window = rapid.SampledFrom([]time.Duration{time.Minute, 100_003 * time.Millisecond, time.Hour, policy.MaxWindow}).Draw(t, "window")
			run.random = rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
			unit := rapid.SampledFrom([]int64{1, 1, 1e8}).Draw(t, "unit")
			for range 5 {
				// A phase has its own pace, limit and spread of costs.
				perWindow := rapid.SampledFrom([]int64{400, 260, 5000, 130, 3, 50}).Draw(t, "calls per window")
				limit := rapid.SampledFrom([]int64{9000, 300, 5, 128, 129, 1000}).Draw(t, "limit") * unit
				maxCost := rapid.SampledFrom([]int64{1, 3, 40}).Draw(t, "largest cost") * unit
				steps := 200
				if env.Rig == nil {
					steps = 50 // its Lua is a hundred times slower
				}
				for range steps {
					run.step(time.Duration(run.random.Int64N(2*int64(run.window)/perWindow)), limit, maxCost)
				}
			}
			exact, beyond, merged = exact+run.exact, beyond+run.beyond, merged+run.merged
		})
		if t.Logf("%d exact, %d beyond 128 charges, %d of those with merged charges still counting", exact, beyond, merged); exact == 0 || merged == 0 && env.Rig != nil {
			t.Error("the runs did not cover both cases")
		}
	})
}

type windowRun struct {
	fixture
	t      *rapid.T
	random *rand.Rand
	key    string
	window time.Duration
	model  plainLog

	exact, beyond, merged int
}

func (r *windowRun) step(pause time.Duration, limit, maxCost int64) {
	r.clock.Advance(pause)
	checks := make([]ratelimit.Check, 1+r.random.IntN(3)*r.random.IntN(2))
	for i := range checks {
		cost := 1 + r.random.Int64N(maxCost)
		if r.random.IntN(30) == 0 {
			cost = limit + 1 - r.random.Int64N(limit/2) // so that retries look deep into the log
		}
		checks[i] = r.checkOf(limit, cost)
	}
	var last ratelimit.Decision
	for i, d := range r.decide(checks...) {
		r.compare(d, limit, *checks[i].Cost)
		last = d
	}
	// Promise 6: one microsecond early is too early, and on time it fits.
	if cost := *checks[len(checks)-1].Cost; !last.Allowed && last.RetryAfter < r.window/8 && r.random.IntN(4) == 0 {
		for _, wait := range []time.Duration{last.RetryAfter - time.Microsecond, time.Microsecond} {
			r.clock.Advance(wait)
			d := r.decide(r.checkOf(limit, cost))[0]
			r.compare(d, limit, cost)
			if wait == last.RetryAfter-time.Microsecond && d.Allowed || wait == time.Microsecond && !d.Allowed {
				r.t.Fatalf("told to retry after %v, but allowed is %t after the step of %v", last.RetryAfter, d.Allowed, wait)
			}
		}
	}
}

func (r *windowRun) checkOf(limit, cost int64) ratelimit.Check {
	return ratelimit.Check{Key: r.key, Limit: &limit, Window: r.window, Cost: &cost}
}

func (r *windowRun) decide(checks ...ratelimit.Check) []ratelimit.Decision {
	decisions, err := r.together(checks)
	if err != nil {
		r.t.Fatal(err)
	}
	return decisions
}

func (r *windowRun) compare(got ratelimit.Decision, limit, cost int64) {
	now := r.clock.Now()
	lenient := r.model.decide(now, r.window, limit, cost)
	strict := lenient
	if len(r.model.within(now, r.window)) > 128 {
		strict = r.model.decide(now, r.window+r.window/128, limit, cost)
		r.beyond++
	} else {
		r.exact++
	}
	usedBefore := got.Used
	if got.Allowed {
		usedBefore -= cost
		r.model = append(r.model, charge{now, cost})
	}
	if usedBefore > lenient.Used {
		r.merged++
	}
	var reset time.Duration
	if live := r.model.within(now, r.window); len(live) > 0 {
		reset = live[len(live)-1].at.Add(r.window).Sub(now)
	}
	if got.Allowed && !lenient.Allowed || !got.Allowed && strict.Allowed ||
		usedBefore < lenient.Used || usedBefore > strict.Used ||
		got.RetryAfter < lenient.RetryAfter || got.RetryAfter > strict.RetryAfter ||
		got.Reset != reset || got.Remaining != max(limit-got.Used, 0) {
		r.t.Fatalf("cost %d of %d after %d charges:\n    got %+v\nlenient %+v\n strict %+v\n  reset %v", cost, limit, len(r.model), got, lenient, strict, reset)
	}
}
