package lock

import (
	"time"

	"github.com/sluice/sluice/pkg/store"
)

// StopPolling leaves only pushed wake-ups, once the sidecar hears them.
func (l *Locker) StopPolling() {
	probe := l.waiters.enter(newID())
	defer l.waiters.exit(probe)
	publish := l.store.NewScript(`redis.call('PUBLISH', ARGV[1], ARGV[2]); return ''`)
	for heard := false; !heard; {
		l.store.Do(&store.Call{Script: publish, Key: l.store.LockKey("probe"), Args: []string{l.store.WakeChannel(l.scripts.sidecar), string(probe.id[:])}})
		select {
		case <-probe.woken:
			heard = true
		case <-time.After(5 * time.Millisecond):
		}
	}
	l.scripts.pollScript = l.store.NewScript(`return redis.error_reply('ERR polls are off')`)
}
