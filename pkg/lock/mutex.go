package lock

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis"

	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

// driftFactor is the part of a lease that is not trusted, in case Redis's clock runs fast.
const driftFactor = 0.01

// step is one call of a redsync.Mutex. redsync decides whether it counts and
// until when; step is its pool, and runs our script in place of redsync's.
type step struct {
	store *store.Store
	call  *store.Call
	result
}

// verdict is a result that redsync has judged. An outcome of yes without an
// error in failure is a lease that is safe until validUntil.
type verdict struct {
	result
	failure    error
	validUntil time.Time
}

// The call already carries its id, so redsync need not make one.
var mutexOptions = redsync.OptionFunc(func(m *redsync.Mutex) {
	redsync.WithGenValueFunc(func() (string, error) { return "", nil }).Apply(m)
	redsync.WithDriftFactor(driftFactor).Apply(m)
})

// judge runs the call through one of the Mutex's methods.
func (l *Locker) judge(call *store.Call, ttl time.Duration, through func(*redsync.Mutex)) verdict {
	s := &step{store: l.store, call: call}
	mutex := redsync.New(s).NewMutex(call.Key, mutexOptions, redsync.WithExpiry(ttl))
	through(mutex)
	l.waiters.wake(s.wake)

	v := verdict{result: s.result, failure: s.Err, validUntil: mutex.Until()}
	if s.Err == nil && s.outcome == yes && v.validUntil.IsZero() {
		v.failure = cmp.Or(s.Unconfirmed, error(fault.New(fault.Unavailable, "Redis took longer to answer than the ttl of %s: try again, or give a longer ttl", ttl)))
	}
	return v
}

// The methods' own errors say less than the step's result does.
func tryLock(m *redsync.Mutex) { _ = m.TryLockContext(context.Background()) }
func extend(m *redsync.Mutex)  { _, _ = m.ExtendContext(context.Background()) }
func unlock(m *redsync.Mutex)  { _, _ = m.UnlockContext(context.Background()) }

// run sends the call only once. So the release with which redsync follows a
// failed lock does nothing: it would drop a waiter's place. Acquire abandons
// its own tries.
func (s *step) run() (bool, error) {
	if s.call == nil {
		return false, nil
	}
	s.result, s.call = read(s.store.Do(s.call)), nil
	return s.outcome == yes && s.Unconfirmed == nil, s.Err
}

func (s *step) Get(context.Context) (redis.Conn, error) { return stepConn{s}, nil }

type stepConn struct{ step *step }

func (c stepConn) SetNX(string, string, time.Duration) (bool, error) { return c.step.run() }

func (c stepConn) Eval(*redis.Script, ...any) (any, error) {
	done, err := c.step.run()
	return int64(flag(done)), err
}

func (stepConn) Get(string) (string, error)         { return "", errors.ErrUnsupported }
func (stepConn) Set(string, string) (bool, error)   { return false, errors.ErrUnsupported }
func (stepConn) PTTL(string) (time.Duration, error) { return 0, errors.ErrUnsupported }
func (stepConn) ScriptLoad(*redis.Script) error     { return errors.ErrUnsupported }
func (stepConn) Close() error                       { return nil }
