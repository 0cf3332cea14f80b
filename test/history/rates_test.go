package history

import (
	"testing"
	"time"
)

func TestRateChecker(t *testing.T) {
	call := func(outcome Outcome, cost int64, from, to int) Check {
		return Check{Cost: cost, Call: span(from, to), Outcome: outcome}
	}
	yes := func(cost int64, at int) Check { return call(Admitted, cost, at, at+1) }
	no := func(cost int64, at int) Check { return call(Denied, cost, at, at+1) }

	// The limit is 3 in 1000 ms, and all is calm at 5000 ms.
	for _, c := range []struct {
		name   string
		checks []Check
		losses []Span
		want   Kind
	}{
		{"at the limit", []Check{yes(2, 0), yes(1, 500), no(1, 900), yes(2, 1000)}, nil, ""},
		{"past the limit", []Check{yes(2, 0), yes(2, 990)}, nil, OverLimit},
		{"the window slides", []Check{yes(1, 0), yes(2, 900), yes(2, 1100)}, nil, OverLimit},
		{"charged late in its call", []Check{yes(3, 0), call(Admitted, 3, 500, 1001)}, nil, ""},
		{"charged early in its call", []Check{call(Admitted, 3, 0, 500), yes(3, 1000)}, nil, ""},
		{"a failure is no admission", []Check{yes(3, 0), call(Failed, 3, 10, 20)}, nil, ""},
		{"forgotten", []Check{yes(3, 100), yes(3, 300)}, []Span{span(50, 200)}, ""},
		{"too old to be forgotten", []Check{yes(3, 0), yes(1, 300)}, []Span{span(50, 200)}, OverLimit},
		{"past the limit after a loss", []Check{yes(3, 300), yes(1, 400)}, []Span{span(50, 200)}, OverLimit},
		{"forgotten twice in one loss", []Check{yes(3, 60), yes(3, 70), yes(1, 80)}, []Span{span(50, 200)}, OverLimit},
		{"denied with room", []Check{yes(2, 0), no(1, 500)}, nil, FalseDenial},
		{"denied after the window", []Check{yes(3, 0), no(1, 1200)}, nil, FalseDenial},
		{"a denial costs nothing", []Check{yes(2, 0), no(2, 10), no(1, 20)}, nil, FalseDenial},
		{"a failure was charged late", []Check{call(Failed, 3, 0, 10), no(1, 4000)}, nil, ""},
		{"a failure was charged twice", []Check{call(Failed, 2, 0, 10), no(1, 500)}, nil, FalseDenial},
		{"a failure is long past", []Check{call(Failed, 3, 0, 10), no(1, 6200)}, nil, FalseDenial},
	} {
		t.Run(c.name, func(t *testing.T) {
			log := RateLog{Key: "k", Limit: 3, Window: time.Second, Checks: c.checks, Losses: c.losses, Calms: []time.Duration{5 * time.Second}}
			wantKind(t, log.Check(), c.want)
		})
	}
}
