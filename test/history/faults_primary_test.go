//go:build faults

package history

import (
	"errors"
	"time"
)

// mayForget returns a function that heals the Cluster, and excuses the shard's
// usage from a given time before this call until then.
func (w *world) mayForget(s shard, back time.Duration) (healed func()) {
	from := w.now() - back
	var logs []*RateLog
	for _, log := range w.epoch.rates {
		if w.shardOf(rateKey(log)) == s {
			logs = append(logs, log)
		}
	}
	return func() {
		w.awaitHealed()
		for _, log := range logs {
			log.Losses = append(log.Losses, Span{from, w.now()})
		}
	}
}

func (w *world) killPrimary() {
	s := w.anyShard()
	healed := w.mayForget(s, lastMoments)
	s.primary.Kill()
	w.awaitPromotion(s)
	must(w.t, s.primary.Restart())
	healed()
}

// freezePrimary thaws it either before it is replaced, or after.
func (w *world) freezePrimary() {
	s := w.anyShard()
	healed := w.mayForget(s, lastMoments)
	s.primary.Freeze()
	if w.dice.IntN(3) > 0 {
		w.awaitPromotion(s)
	}
	w.pause(200*time.Millisecond, 1500*time.Millisecond)
	s.primary.Thaw()
	healed()
}

func (w *world) failOver() {
	s := w.anyShard()
	healed := w.mayForget(s, lastMoments)
	_, err := w.cluster.Failover(s.primary)
	must(w.t, err)
	healed()
}

// restartPrimaryEmpty is too quick for a failover, so the replica is wiped too.
func (w *world) restartPrimaryEmpty() {
	s := w.anyShard()
	healed := w.mayForget(s, longestWindow+lastMoments)
	must(w.t, s.primary.Restart())
	// Only the primary's age holds grants back, so a failover before this would be a second fault.
	graceOver := time.After(restartGrace + time.Second)
	healed()
	<-graceOver
}

func (w *world) stallThenKillPrimary() {
	w.stallThen(func(s shard) {
		s.primary.Kill()
		w.awaitPromotion(s)
		must(w.t, s.primary.Restart())
	})
}

func (w *world) stallThenForceFailover() {
	w.stallThen(func(s shard) {
		var asked time.Time
		await(w.t, "a forced failover", func() error {
			err := w.isPromoted(s)
			// Redis drops the request after 5 s, as when the shard was voted on too recently.
			if err != nil && time.Since(asked) > 5500*time.Millisecond {
				asked = time.Now()
				err = errors.Join(err, s.replica.Client.Do(w.t.Context(), "CLUSTER", "FAILOVER", "FORCE").Err())
			}
			return err
		})
	})
}

// stallThen leaves the replica alive and fit for promotion, but unable to log in to its primary.
func (w *world) stallThen(failOver func(shard)) {
	s, ctx := w.anyShard(), w.t.Context()
	healed := w.mayForget(s, lastMoments)
	must(w.t, s.replica.Client.ConfigSet(ctx, "masterauth", "wrong").Err())
	must(w.t, s.replica.Client.ClientKillByFilter(ctx, "TYPE", "master").Err())
	w.pause(time.Second, 2*time.Second)
	failOver(s)
	must(w.t, s.replica.Client.ConfigSet(ctx, "masterauth", "").Err())
	healed()
}
