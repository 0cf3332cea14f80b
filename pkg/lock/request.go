package lock

import (
	"cmp"
	"crypto/rand"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/pkg/fault"
)

// The defaults and bounds of a Request.
const (
	DefaultTTL = 10 * time.Second
	MinTTL     = 100 * time.Millisecond
	MaxTTL     = 24 * time.Hour
	MaxWait    = 24 * time.Hour
	// MaxWaiters is for one name, across all sidecars.
	MaxWaiters = 10_000
)

// ID is the secret that tells one lease from all others.
type ID [16]byte

func newID() (id ID) {
	_, _ = rand.Read(id[:]) // never fails
	return id
}

// Request asks for a lock.
type Request struct {
	Name string
	// TTL defaults to DefaultTTL, and is rounded up to a whole millisecond.
	TTL *time.Duration
	// Wait is how long to stay in the queue. Zero tries once.
	Wait time.Duration
	// Owner is a label for people. It defaults to the host name.
	Owner string

	// Resume is for a caller that can ask again when it gets no answer.
	Resume *Resume
	// OnQueued is told the waiter's ticket. It must not block.
	OnQueued func(ticket int64)
}

// Resume lets a caller ask again, at any sidecar, and get the same grant or the
// same place in the queue.
type Resume struct {
	// ID is 16 random bytes, the same in each ask.
	ID []byte
	// Ask counts from 1.
	Ask uint32
	// Ticket is the last one that OnQueued was told, if any.
	Ticket int64
}

// Grant is a lock that is held.
type Grant struct {
	// Lease is the secret that extends and releases it, at any sidecar.
	Lease string
	// Token is larger than that of every earlier grant of the name.
	Token int64
	// The lease is safe until the time of the call, plus Waited, plus ValidFor.
	Waited   time.Duration
	ValidFor time.Duration
}

// State is what anyone may know about a lock.
type State struct {
	Holders []fault.Holder
	Waiters int64
}

// bid checks the request and applies its defaults.
func (r Request) bid(defaultOwner string) (bid, error) {
	ttl, err := checkTTL(r.TTL, DefaultTTL)
	if err := cmp.Or(text.Required("name", r.Name), err, duration.Within("wait", r.Wait, 0, MaxWait), text.Optional("owner", r.Owner)); err != nil {
		return bid{}, err
	}
	b := bid{name: r.Name, owner: cmp.Or(r.Owner, defaultOwner), ttl: ttl, permits: exclusive, queues: r.Wait > 0}
	switch resume := r.Resume; {
	case resume == nil:
		b.id, b.ask = newID(), 1
	case len(resume.ID) != len(b.id) || resume.Ask == 0 || resume.Ticket < 0 || resume.Ticket >= 1<<53:
		return bid{}, fault.New(fault.InvalidRequest, "resume needs an id of 16 random bytes, an ask from 1, and no ticket but the one that was given")
	default:
		b.id, b.ask, b.ticket = ID(resume.ID), resume.Ask, resume.Ticket
	}
	return b, nil
}

func checkTTL(ttl *time.Duration, otherwise time.Duration) (time.Duration, error) {
	if ttl == nil {
		return otherwise, nil
	}
	return duration.FromMillis(duration.CeilMillis(*ttl)), duration.Within("ttl", *ttl, MinTTL, MaxTTL)
}
