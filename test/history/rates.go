package history

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// rounding covers Redis's clock being read in whole units.
	rounding = 2 * time.Millisecond
	// denialMemory is how long a sidecar may repeat a denial without asking Redis.
	denialMemory = 100 * time.Millisecond
)

// Outcome is what the caller of a rate check was told.
type Outcome string

// The outcomes of a Check. One that failed may have been charged.
const (
	Admitted Outcome = "admitted"
	Denied   Outcome = "denied"
	Failed   Outcome = "failed"
)

// Check is one rate check. Its charge falls somewhere in its Call, or if it failed, even later.
type Check struct {
	Client  int
	Cost    int64
	Call    Span
	Outcome Outcome
}

func (c Check) String() string {
	return fmt.Sprintf("client %d, cost %d: %s, from %v", c.Client, c.Cost, c.Outcome, c.Call)
}

// RateLog is the whole history of one key.
type RateLog struct {
	Key    string
	Limit  int64
	Window time.Duration
	Checks []Check
	// Losses has a span for each fault that may forget usage: when that usage was charged.
	Losses []Span
	// Calms are times, in order, at which no call that had failed was still on its way to Redis.
	Calms []time.Duration
}

// Check returns the first span that admitted too much, and the first denial that had room.
func (r RateLog) Check() (found []Violation) {
	r.Checks = slices.SortedFunc(slices.Values(r.Checks), func(a, b Check) int { return cmp.Compare(a.Call.From, b.Call.From) })
	if culprits := r.excess(); culprits != nil {
		found = append(found, Violation{OverLimit, r.Key, describe(culprits)})
	}
	if culprits := r.falseDenial(); culprits != nil {
		found = append(found, Violation{FalseDenial, r.Key, describe(culprits)})
	}
	return found
}

// excess counts only the admissions that fell within one window wherever in their
// calls they were charged. Those that can't have been forgotten must fit the limit,
// and each loss makes room for one more limit at most.
func (r RateLog) excess() []Check {
	admitted := slices.DeleteFunc(slices.Clone(r.Checks), func(c Check) bool { return c.Outcome != Admitted })
	for i, first := range admitted {
		window := Span{first.Call.From, first.Call.From + r.Window - rounding}
		var inside []Check
		var all, remembered int64
		for _, c := range admitted[i:] {
			if c.Call.From > window.To {
				break
			}
			if c.Call.To <= window.To {
				inside, all = append(inside, c), all+c.Cost
				if r.lossesIn(c.Call) == 0 {
					remembered += c.Cost
				}
			}
		}
		if remembered > r.Limit || all > r.Limit*(1+r.lossesIn(window)) {
			return inside
		}
	}
	return nil
}

func (r RateLog) lossesIn(s Span) (count int64) {
	for _, loss := range r.Losses {
		if loss.overlaps(s) {
			count++
		}
	}
	return count
}

// falseDenial counts every charge that can have been in the window, once.
func (r RateLog) falseDenial() []Check {
	var charged []Check
	for _, c := range r.Checks {
		if c.Outcome == Failed {
			c.Call.To = r.calmAfter(c.Call.To)
		}
		if c.Outcome != Denied {
			charged = append(charged, c)
		}
	}
	for _, denial := range r.Checks {
		if denial.Outcome != Denied {
			continue
		}
		window := Span{denial.Call.From - r.Window - r.Window/128 - denialMemory - rounding, denial.Call.To}
		var inside []Check
		units := denial.Cost
		for _, c := range charged {
			if c.Call.overlaps(window) {
				inside, units = append(inside, c), units+c.Cost
			}
		}
		if units <= r.Limit {
			return append(inside, denial)
		}
	}
	return nil
}

func (r RateLog) calmAfter(t time.Duration) time.Duration {
	if at, _ := slices.BinarySearch(r.Calms, t); at < len(r.Calms) {
		return r.Calms[at]
	}
	return math.MaxInt64
}
