package client

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/duration"
)

// LockOption changes how a lock is asked for.
type LockOption func(*lockSettings)

type lockSettings struct {
	ttlMillis *int64
	owner     string
	shared    bool
	permits   *int64
	// maxWait is nil while only the context limits the wait.
	maxWait *time.Duration
}

func settingsOf(options []LockOption) (s lockSettings) {
	for _, option := range options {
		option(&s)
	}
	return s
}

// room is how many holders the mode allows.
func (s lockSettings) room() int64 {
	switch {
	case s.permits != nil:
		return *s.permits
	case s.shared:
		return math.MaxInt64
	}
	return 1
}

// TTL is how long the lease lasts after its last renewal, and so how long others
// wait for an app that is frozen or cut off. The default is 10 s.
func TTL(d time.Duration) LockOption {
	return func(s *lockSettings) { s.ttlMillis = new(duration.CeilMillis(d)) }
}

// Owner labels the holder for people. The default is the sidecar's host name.
func Owner(label string) LockOption { return func(s *lockSettings) { s.owner = label } }

// Shared holds the lock together with any number of other shared holders, as a
// reader does. A waiter for an exclusive lock holds back later shared ones.
func Shared() LockOption { return func(s *lockSettings) { s.shared = true } }

// Permits holds the lock as one of at most n, as in a semaphore.
func Permits(n int64) LockOption { return func(s *lockSettings) { s.permits = &n } }

// MaxWait gives up after d, with ErrLockHeld, or with ErrUnavailable if Redis was
// away then. Unlike a deadline on the context, it doesn't limit WithLock's work.
func MaxWait(d time.Duration) LockOption {
	return func(s *lockSettings) { s.maxWait = new(max(d, 0)) }
}
