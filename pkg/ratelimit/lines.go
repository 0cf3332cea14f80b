package ratelimit

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/pkg/fault"
)

const (
	// MaxWaiters is the most that can wait on one key, at one sidecar.
	MaxWaiters    = 10_000
	maxAllWaiters = 5 * MaxWaiters
)

// waiter is a call that waits for room. It stands in the line of one key: the one
// that it would have to wait longest for.
type waiter struct {
	arrival uint64
	// nudges ask it to look again.
	nudges chan struct{}

	key   string
	units int64
	// called means that there is room for it and for all before it.
	called bool
}

// line is one key's waiters, in order of arrival. Only the first has a timer.
type line struct {
	waiters []*waiter
	units   int64
}

// lines keeps this sidecar's waiters in order.
type lines struct {
	arrivals atomic.Uint64
	// A waiter misses the nudges that come before it has joined, so they are counted.
	nudged counters

	mu    sync.Mutex
	byKey map[string]*line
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

// nudge has the first waiter on the key look again.
func (l *lines) nudge(key string) {
	l.nudged.add(key)
	l.mu.Lock()
	defer l.mu.Unlock()
	if found := l.byKey[key]; found != nil {
		found.waiters[0].nudge()
	}
}

// nudgeAll is nudge for every key.
func (l *lines) nudgeAll() {
	l.nudged.ofAll.Add(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, found := range l.byKey {
		found.waiters[0].nudge()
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
func (l *lines) ahead(w *waiter, key string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if found := l.byKey[key]; found != nil && (!w.called || w.key != key) {
		return found.unitsBefore(w)
	}
	return 0
}

// join puts w in the key's line, by its time of arrival, and says if it is first.
func (l *lines) join(w *waiter, key string, units int64) (first bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.key != key {
		l.remove(w, 0)
		found := cmp.Or(l.byKey[key], &line{})
		if len(found.waiters) >= MaxWaiters || l.count >= maxAllWaiters {
			return false, fault.New(fault.Overloaded, "this sidecar has its most waiters, %d on one key or %d in all: try again later", MaxWaiters, maxAllWaiters)
		}
		w.key, w.units, l.byKey[key] = key, units, found
		found.waiters = slices.Insert(found.waiters, found.placeOf(w), w)
		found.units += units
		l.count++
	}
	w.called = false
	return l.byKey[key].waiters[0] == w, nil
}

// leave takes w out of its line. If it was admitted, d tells how many more fit.
func (l *lines) leave(w *waiter, d demand) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var free int64
	// Those that were called together have shared the room out already.
	if at := slices.IndexFunc(d, func(rows []row) bool { return rows[0].key == w.key }); at >= 0 && !w.called {
		free = d[at][0].Limit
		for _, r := range d[at] {
			free = min(free, r.Limit-r.used)
		}
	}
	l.remove(w, free)
}

func (l *lines) remove(w *waiter, free int64) {
	found := l.byKey[w.key]
	if found == nil {
		return
	}
	at := found.placeOf(w)
	found.waiters = slices.Delete(found.waiters, at, at+1)
	found.units -= w.units
	l.count--
	if len(found.waiters) == 0 {
		delete(l.byKey, w.key)
	}
	w.key = ""
	for i, next := range found.waiters {
		free -= next.units
		if !next.called && (free >= 0 || i == 0 && at == 0) {
			next.called = free >= 0
			next.nudge()
		}
		if free < 0 {
			break
		}
	}
}
