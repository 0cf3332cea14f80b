package ratelimit

import (
	"slices"
	"sync"

	"github.com/sluice/sluice/pkg/store"
)

// start decides one claim without blocking.
func (l *Limiter) start(c *claim, m mode, done func(Decision, error)) {
	charges := m.charging != chargeNever
	if len(c.tiers) == 0 {
		done(c.decision(charges), nil)
		return
	}
	d := demandOf(c)
	q, asked := d.question(m), l.denials.moment(d, l.store.Now())
	if m.remembers() && l.denials.recall(q, d, asked) {
		done(c.decision(charges), nil)
		return
	}
	l.store.Start(d.call(l.scripts.decide, q.spec), func(reply store.Reply) {
		if reply.Err == nil {
			d.read(reply, m)
			l.denials.learn(q, d, m, asked, l.store.Now)
		} else if _, err := l.standIn(d, m, reply.Err); err != nil {
			done(Decision{}, err)
			return
		}
		done(c.decision(charges), nil)
	})
}

// decide gives the claims their readings, and charges all or none of those that
// are enforced. The others only count a call that passes.
func (l *Limiter) decide(claims []*claim, m mode) (passed bool, err error) {
	d := enforcedDemand(claims)
	if err := l.weigh(d, m); err != nil {
		return false, err
	}
	passed, shadowMode := d.fits() && m.charging != chargeNever, peeking
	if passed {
		shadowMode = m
		if m == waiting {
			// If it were enforced, it would wait rather than start a lockout.
			shadowMode.onDenial = doNothing
		}
	}
	var shadows sync.WaitGroup
	for _, c := range claims {
		if !c.enforced() {
			shadows.Add(1)
			l.start(c, shadowMode, func(Decision, error) { shadows.Done() }) // shadow mode has no errors
		}
	}
	shadows.Wait()
	return passed, nil
}

func enforcedDemand(claims []*claim) demand {
	return demandOf(slices.DeleteFunc(slices.Clone(claims), func(c *claim) bool { return !c.enforced() })...)
}

// weigh decides d in Redis, and by on_error for the keys that Redis can't answer for.
func (l *Limiter) weigh(d demand, m mode) error {
	if len(d) == 0 {
		return nil
	}
	q, asked := d.question(m), l.denials.moment(d, l.store.Now())
	if m.remembers() && l.denials.recall(q, d, asked) {
		return nil
	}
	var f failure
	if len(d) > 1 && l.store.Sharded() {
		f = l.spread(d, m)
	} else if err := l.run(d, m); err != nil {
		f = failure{err, d}
	}
	if f.err == nil {
		l.denials.learn(q, d, m, asked, l.store.Now)
		return nil
	}

	undo, err := l.standIn(f.keys, m, f.err)
	if err != nil {
		return err
	}
	if !f.keys.fits() {
		m = m.uncharged()
	}
	rest := d.without(f.keys)
	if err = l.weigh(rest, m); err != nil || !rest.fits() {
		undo()
	}
	return err
}

// run decides d in one script.
func (l *Limiter) run(d demand, m mode) error {
	reply := l.store.Do(d.call(l.scripts.decide, d.spec(m)))
	if reply.Err == nil {
		d.read(reply, m)
	}
	return reply.Err
}

func (d demand) without(others demand) demand {
	return slices.DeleteFunc(slices.Clone(d), func(rows []row) bool {
		return slices.ContainsFunc(others, func(other []row) bool { return other[0].key == rows[0].key })
	})
}
