package lock

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/pkg/store"
)

// StopPolling leaves only pushed wake-ups, once the sidecar hears them.
func (l *Locker) StopPolling() {
	l.AwaitSubscription()
	s := l.servers[0]
	s.pollScript = s.store.NewScript(`return redis.error_reply('ERR polls are off')`)
}

// AwaitSubscription returns once the sidecar hears messages.
func (l *Locker) AwaitSubscription() {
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
}

// PrepareRestore has a server miss the lease, and returns the restore that would follow.
func (l *Locker) PrepareRestore(server int, g Grant) (send func() (restored bool)) {
	s := l.servers[server]
	held, _ := parseLease(g.Lease)
	c := held.claims[0]
	missed := read(s.store.Do(s.extend(held, c, 0)))
	return func() bool {
		l.Flush(server)
		b := bid{name: c.name, id: held.id, ask: int64(g.Epoch), ttl: held.ttl}
		return read(s.store.Do(s.restore(b, c.token, missed.number))).outcome == yes
	}
}

// Flush returns when a server has run the releases and breaks that were sent to it.
func (l *Locker) Flush(server int) {
	s := l.servers[server]
	s.store.Do(s.inspect("probe"))
}

// Kept counts the leases that would be written back after a restart.
func (l *Locker) Kept() int { return l.servers[0].keeper.sweep() }

// Forget has the sidecar lose its memory of long leases, as its own restart does.
func (l *Locker) Forget() {
	for _, lease := range l.keptLeases() {
		l.servers[0].keeper.released(exit{name: lease.name, id: lease.id, ask: lease.ask})
	}
}

// PrepareBlocks returns the write that would follow a restart that was noticed now.
func (l *Locker) PrepareBlocks() (send func()) {
	leases := l.keptLeases()
	return func() { l.servers[0].keeper.writeBack(leases) }
}

func (l *Locker) keptLeases() []kept {
	k := l.servers[0].keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Values(k.leases))
}

// FillKeeper makes up long leases until no more fit.
func (l *Locker) FillKeeper(name string) {
	k := l.servers[0].keeper
	run := k.scripts.store.Starts().All()[0].ID
	for k.add(bid{name: name, id: newID(), ttl: time.Hour}, 1, run) {
		continue
	}
}
