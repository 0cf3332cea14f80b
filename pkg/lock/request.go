package lock

import (
	"cmp"
	"crypto/rand"
	"slices"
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
	MaxPermits = 10_000
	// MaxWaiters is for one name, across all sidecars.
	MaxWaiters = 10_000
)

// Redis sees an ask as the caller's number, followed by this many bits that count
// the sidecar's own fresh starts.
const (
	restartBits = 32
	lastAsk     = 1<<53 - 1
)

// ID is the secret that tells one lease from all others.
type ID [16]byte

func newID() (id ID) {
	_, _ = rand.Read(id[:]) // never fails
	return id
}

// Request asks for a lock. A caller is let in when the holders, with it, are no
// more than the smallest permits among them.
type Request struct {
	// Give Name, or Names to take all or none.
	Name  string
	Names []string
	// TTL defaults to DefaultTTL, and is rounded up to a whole millisecond.
	TTL *time.Duration
	// Wait is how long to stay in the queue. Zero tries once.
	Wait time.Duration
	// Permits defaults to 1, which is an exclusive lock. Shared is unlimited permits.
	Permits *int64
	Shared  bool
	// Owner is a label for people. It defaults to the host name.
	Owner string

	// Resume is for a caller that can ask again when it gets no answer.
	Resume *Resume
	// OnQueued is told each place that the caller gets, and OnDelayed each outage
	// that it starts to wait through. Neither may block.
	OnQueued  func(Place)
	OnDelayed func(error)
}

// Place is a position in a name's queue.
type Place struct {
	Name   string
	Ticket int64
}

// Resume lets a caller ask again, at any sidecar, and get the same grant or the
// same place in the queue.
type Resume struct {
	// ID is 16 random bytes, the same in each ask.
	ID []byte
	// Ask counts from 1.
	Ask uint32
	// Place is the last one that OnQueued was told, if any.
	Place Place
}

// Grant is a lock that is held.
type Grant struct {
	// Lease is the secret that extends and releases it, at any sidecar.
	Lease string
	// Token is larger than that of every earlier grant of the name. A request
	// with Names gets Tokens in its place.
	Token  int64
	Tokens map[string]int64
	// The lease is safe until the time of the call, plus Waited, plus ValidFor.
	Waited   time.Duration
	ValidFor time.Duration
	// Epoch is for Keep and Discard.
	Epoch Epoch
}

// terms is a Request that has been checked and given its defaults.
type terms struct {
	// names are sorted: callers that all take them in one order can't deadlock.
	names   []string
	byName  bool // the request had Names
	owner   string
	ttl     time.Duration
	permits int64
	waits   bool
	id      ID
	ask     int64
	place   Place
}

func (l *Locker) termsOf(r Request) (terms, error) {
	names, namesErr := r.sortedNames()
	ttl, ttlErr := checkTTL(r.TTL, DefaultTTL)
	permits, permitsErr := r.permits()
	if err := cmp.Or(namesErr, ttlErr, duration.Within("wait", r.Wait, 0, MaxWait), permitsErr, text.Optional("owner", r.Owner)); err != nil {
		return terms{}, err
	}
	if l.isRedlock() && permits != exclusive {
		return terms{}, fault.New(fault.Unsupported, "shared and permits need a sidecar without --redlock, where a majority can't bound the holders: ask for an exclusive lock")
	}
	t := terms{names: names, byName: r.Name == "", owner: cmp.Or(r.Owner, l.hostname), ttl: ttl, permits: permits, waits: r.Wait > 0}
	switch resume := r.Resume; {
	case resume == nil:
		t.id, t.ask = newID(), 1<<restartBits
	case len(resume.ID) != len(t.id) || resume.Ask == 0 || resume.Ask > lastAsk>>restartBits || resume.Place.Ticket < 0 || resume.Place.Ticket >= 1<<53:
		return terms{}, fault.New(fault.InvalidRequest, "resume needs an id of 16 random bytes, an ask from 1 to 2^21-1, and no place but the one that was given")
	default:
		t.id, t.ask, t.place = ID(resume.ID), int64(resume.Ask)<<restartBits, resume.Place
	}
	return t, nil
}

func (r Request) sortedNames() ([]string, error) {
	switch {
	case r.Names == nil:
		return []string{r.Name}, text.Required("name", r.Name)
	case r.Name != "":
		return nil, fault.New(fault.InvalidRequest, "name and names are both given: give one of them")
	}
	return slices.Compact(slices.Sorted(slices.Values(r.Names))), text.Names(r.Names)
}

func (r Request) permits() (int64, error) {
	switch {
	case r.Permits == nil && r.Shared:
		return unlimited, nil
	case r.Permits == nil:
		return exclusive, nil
	case r.Shared:
		return 0, fault.New(fault.InvalidRequest, "shared and permits are both given: give one of them")
	case *r.Permits < 1 || *r.Permits > MaxPermits:
		return 0, fault.New(fault.InvalidRequest, "permits is %d: give a whole number from 1 to %d", *r.Permits, MaxPermits)
	}
	return *r.Permits, nil
}

func checkTTL(ttl *time.Duration, otherwise time.Duration) (time.Duration, error) {
	if ttl == nil {
		return otherwise, nil
	}
	return duration.FromMillis(duration.CeilMillis(*ttl)), duration.Within("ttl", *ttl, MinTTL, MaxTTL)
}
