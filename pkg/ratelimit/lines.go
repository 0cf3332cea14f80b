package ratelimit

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/ratelimit/policy"
)

const (
	// MaxWaiters is the most that can wait on one key, at one sidecar.
	MaxWaiters    = 10_000
	maxAllWaiters = 5 * MaxWaiters
)

// waiter is a call that waits for room. It stands in a line of one key: the one
// that it would have to wait longest for.
type waiter struct {
	arrival uint64
	// nudges ask it to look again.
	nudges chan struct{}

	key   string
	line  *line
	units int64
	// called means that there is room for it and for all before it.
	called bool
	// bumped means that it has had to change keys, and so reserves room on its others.
	bumped   bool
	reserved []string
}

// line is the waiters on one key that have the same limits, in order of arrival.
// Nobody in it can fit before the first, so only the first has a timer.
type line struct {
	tiers   []policy.Tier
	waiters []*waiter
	units   int64
}

// reservation keeps room on a key for a waiter that stands at another.
type reservation struct {
	units int64
	// from is when a charge would no longer have left by the waiter's turn.
	from time.Time
}

// crowd is all who wait for room on one key.
type crowd struct {
	lines        []*line
	count        int
	reservations map[*waiter]reservation
}

// lines keeps this sidecar's waiters in order.
type lines struct {
	arrivals atomic.Uint64
	// A waiter misses the nudges that come before it has joined, so they are counted.
	nudged counters

	mu    sync.Mutex
	byKey map[string]*crowd
	count int
}

func (l *lines) arrive() *waiter {
	return &waiter{arrival: l.arrivals.Add(1), nudges: make(chan struct{}, 1)}
}

func (w *waiter) nudge() {
	select {
	case w.nudges <- struct{}{}:
	default:
	}
}

// nudge has the first in each line look again.
func (c *crowd) nudge() {
	for _, n := range c.lines {
		n.waiters[0].nudge()
	}
}

func (l *lines) nudge(key string) {
	l.nudged.add(key)
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.byKey[key]; c != nil {
		c.nudge()
	}
}

func (l *lines) nudgeAll() {
	l.nudged.ofAll.Add(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.byKey {
		c.nudge()
	}
}

func (n *line) placeOf(w *waiter) int {
	at, _ := slices.BinarySearchFunc(n.waiters, w.arrival, func(other *waiter, arrival uint64) int { return cmp.Compare(other.arrival, arrival) })
	return at
}

// unitsBefore adds up the shorter end.
func (n *line) unitsBefore(w *waiter) (units int64) {
	at := n.placeOf(w)
	if at <= len(n.waiters)/2 {
		for _, other := range n.waiters[:at] {
			units += other.units
		}
		return units
	}
	for _, other := range n.waiters[at:] {
		units += other.units
	}
	return n.units - units
}

// ahead is the units that must be let in on the key before w.
func (l *lines) ahead(w *waiter, key string, now time.Time) (units int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.byKey[key]
	if c == nil || w.called && w.key == key {
		return 0
	}
	for _, n := range c.lines {
		units += n.unitsBefore(w)
	}
	for other, r := range c.reservations {
		if other.arrival < w.arrival && !now.Before(r.from) {
			units += r.units
		}
	}
	return units
}

// join puts w in the line for these rows, by its time of arrival, and says if it is
// first. Its turn is expected then, and all is its whole demand.
func (l *lines) join(w *waiter, rows []row, all demand, turn time.Time) (first bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, tiers := rows[0].key, make([]policy.Tier, len(rows))
	for i, r := range rows {
		tiers[i] = r.Tier
	}
	if w.key != key || !slices.Equal(w.line.tiers, tiers) {
		w.bumped = w.bumped || w.line != nil
		l.remove(w, nil)
		if c := l.byKey[key]; c != nil && c.count >= MaxWaiters || l.count >= maxAllWaiters {
			return false, fault.New(fault.Overloaded, "this sidecar has its most waiters, %d on one key or %d in all: try again later", MaxWaiters, maxAllWaiters)
		}
		c := l.crowdAt(key)
		at := slices.IndexFunc(c.lines, func(n *line) bool { return slices.Equal(n.tiers, tiers) })
		if at < 0 {
			at, c.lines = len(c.lines), append(c.lines, &line{tiers: tiers})
		}
		n := c.lines[at]
		w.key, w.line, w.units = key, n, rows[0].cost
		n.waiters, n.units = slices.Insert(n.waiters, n.placeOf(w), w), n.units+w.units
		c.count++
		l.count++
	}
	if w.bumped {
		l.reserve(w, all, turn)
	}
	w.called = false
	return w.line.waiters[0] == w, nil
}

// reserve keeps later waiters from taking turns at w's keys, so that they never
// all have room at once.
func (l *lines) reserve(w *waiter, all demand, turn time.Time) {
	for _, rows := range all {
		if key := rows[0].key; key != w.key {
			c, longest := l.crowdAt(key), slices.MaxFunc(rows, func(a, b row) int { return cmp.Compare(a.Window, b.Window) })
			if _, already := c.reservations[w]; !already {
				w.reserved = append(w.reserved, key)
			}
			c.reservations[w] = reservation{rows[0].cost, turn.Add(-longest.Window)}
		}
	}
}

func (l *lines) crowdAt(key string) *crowd {
	if l.byKey[key] == nil {
		l.byKey[key] = &crowd{reservations: map[*waiter]reservation{}}
	}
	return l.byKey[key]
}

// leave takes w out of its line. If it was admitted, charged tells how many more fit.
func (l *lines) leave(w *waiter, charged demand) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(w, charged)
}

func (l *lines) remove(w *waiter, charged demand) {
	n := w.line
	if n == nil {
		return
	}
	c, at := l.byKey[w.key], n.placeOf(w)
	n.waiters, n.units = slices.Delete(n.waiters, at, at+1), n.units-w.units
	c.count--
	l.count--
	if len(n.waiters) == 0 {
		c.lines = slices.DeleteFunc(c.lines, func(other *line) bool { return other == n })
	}
	// Those that were called together have shared the room out already.
	alone := len(c.lines) == 1 && len(n.waiters) > 0 && len(c.reservations) == 0
	if alone && !w.called {
		n.call(charged.free(w.key))
	}
	if at == 0 && len(n.waiters) > 0 && !n.waiters[0].called {
		n.waiters[0].nudge()
	}
	for _, key := range append(w.reserved, w.key) {
		c := l.byKey[key]
		delete(c.reservations, w)
		if c.count == 0 && len(c.reservations) == 0 {
			delete(l.byKey, key)
		} else if charged == nil && (key != w.key || !alone) {
			// They were told to leave room for it.
			c.nudge()
		}
	}
	w.key, w.line, w.reserved = "", nil, nil
}

// call lets in as many from the front as fit in the free units.
func (n *line) call(free int64) {
	for _, next := range n.waiters {
		if free -= next.units; free < 0 {
			return
		}
		if !next.called {
			next.called = true
			next.nudge()
		}
	}
}
