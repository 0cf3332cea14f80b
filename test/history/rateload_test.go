//go:build faults

package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

const (
	longestWindow = 2 * time.Second
	// lastMoments is how far before a failover usage may be forgotten.
	lastMoments = 500 * time.Millisecond
)

func rateKey(log *RateLog) string {
	return fmt.Sprintf("sluice:default:rate:%d:%s", log.Window.Milliseconds(), log.Key)
}

func admissionOf(log *RateLog) string { return "an admission of " + log.Key }
func admissionTo(app int) string      { return fmt.Sprint("an admission to app ", app) }

// rateChecks asks for a few times what each key allows.
func rateChecks(e *epoch) {
	for i := range 6 {
		log := &RateLog{Key: fmt.Sprintf("rate-%d-%d", e.number, i), Limit: 15, Window: time.Second}
		if i%2 == 1 {
			log.Limit, log.Window = 40, longestWindow
		}
		e.rates, e.targets = append(e.rates, log), append(e.targets, rateKey(log))
		e.expect(admissionOf(log))
	}
	for worker := range 2 * appCount {
		app := worker % appCount
		e.expect(admissionTo(app))
		e.repeat(40*time.Millisecond, func(dice *rand.Rand) { e.check(app, pick(dice, e.rates...), 1+dice.Int64N(3)) })
	}
}

func (e *epoch) check(app int, log *RateLog, cost int64) {
	began := e.now()
	decision, err := e.clients[app].Check(context.WithoutCancel(e.ctx), client.Rate{Key: log.Key, Limit: log.Limit, Window: log.Window, Cost: cost})
	c := Check{Client: app, Cost: cost, Call: Span{began, e.now()}, Outcome: Denied}
	if err != nil {
		c.Outcome = Failed
	} else if decision.Allowed {
		c.Outcome = Admitted
		e.reach(began, admissionOf(log), admissionTo(app))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	log.Checks = append(log.Checks, c)
}
