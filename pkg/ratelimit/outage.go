package ratelimit

import (
	"errors"
	"time"

	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/ratelimit/policy"
)

// outageRetry is the retry of a denial that lasts until Redis is back.
const outageRetry = time.Second

// standIn decides d by each policy's on_error, or returns the cause. undo takes
// back what it counted.
func (l *Limiter) standIn(d demand, m mode, cause error) (undo func(), err error) {
	var local []*row
	for r := range d.rows {
		r.reading = reading{degraded: true}
		switch onError := r.policy.OnError; {
		case r.policy.Shadow && (onError == policy.Fail || !errors.Is(cause, fault.Unavailable)):
			// Trying a policy out must not fail calls.
		case !errors.Is(cause, fault.Unavailable) || onError == policy.Fail:
			return nil, cause
		case onError == policy.Deny && m.charging == chargeAlways && !r.policy.Shadow:
			// A record can't be denied, and this policy doesn't want it lost.
			return nil, cause
		case onError == policy.Deny:
			r.used, r.retry, r.reset = r.Limit, outageRetry, outageRetry
		case onError == policy.Local:
			local = append(local, r)
		}
		r.completeRetry(m)
	}
	if !d.fits() {
		m = m.uncharged()
	}
	return l.buckets.decide(local, m, l.fleet.size, l.store.Now()), nil
}
