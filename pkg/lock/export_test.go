package lock

import (
	"time"

	"github.com/sluice/sluice/pkg/store"
)

// StopPolling leaves only pushed wake-ups, once the sidecar hears them.
func (l *Locker) StopPolling() {
	s := l.servers[0]
	probe := l.waiters.enter(newID(), "probe")
	defer l.waiters.exit(probe)
	publish := s.store.NewScript(`redis.call('PUBLISH', ARGV[1], ARGV[2]); return ''`)
	for heard := false; !heard; {
		s.store.Do(&store.Call{Script: publish, Key: s.store.LockKey("probe"), Args: []string{s.store.WakeChannel(s.sidecar), string(probe.id[:])}})
		select {
		case <-probe.woken:
			heard = true
		case <-time.After(5 * time.Millisecond):
		}
	}
	s.pollScript = s.store.NewScript(`return redis.error_reply('ERR polls are off')`)
}
