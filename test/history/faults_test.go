//go:build faults

package history

import "time"

// noticeTime is ample for the sidecars to see that a replica is back, which ends
// its fault. They look every second.
const noticeTime = 2500 * time.Millisecond

// fault breaks one thing, and starts mending it before it returns.
type fault struct {
	name   string
	inject func(*world)
}

var (
	stalledFailover = fault{"replication stalls, then a forced failover", (*world).stallThenForceFailover}

	allFaults = []fault{
		{"a sidecar is killed", (*world).killSidecar},
		{"a sidecar stops", (*world).stopSidecar},
		{"a sidecar freezes", (*world).freezeSidecar},
		{"a primary is killed", (*world).killPrimary},
		{"a primary freezes", (*world).freezePrimary},
		{"CLUSTER FAILOVER", (*world).failOver},
		{"a primary restarts empty", (*world).restartPrimaryEmpty},
		stalledFailover,
		{"replication stalls, then the primary is killed", (*world).stallThenKillPrimary},
		{"a replica is killed", (*world).killReplica},
		{"a replica freezes", (*world).freezeReplica},
		{"a slot moves", (*world).moveSlot},
		{"SCRIPT FLUSH", (*world).flushScripts},
		{"connections to Redis are cut", (*world).cutConnections},
	}
)

// strike returns once all is well again: the contract promises nothing for two faults at once.
func (w *world) strike(f fault) {
	w.t.Logf("%9.4fs %s", w.now().Seconds(), f.name)
	w.tally.faults[f.name]++
	f.inject(w)
	w.awaitHealed()
	noticed := time.After(noticeTime)
	w.epoch.awaitProgress()
	<-noticed
	for _, log := range w.epoch.rates {
		log.Calms = append(log.Calms, w.now())
	}
}

func (w *world) pause(least, most time.Duration) { time.Sleep(between(w.dice, least, most)) }
