package client

import (
	"context"
	"math"
	"time"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/text"
)

// Never is the RetryAfter of a cost that is above its limit.
const Never time.Duration = math.MaxInt64

// Rate asks whether Cost more units fit within Limit per Window. Usage is kept by
// Key and Window, so a new Limit keeps the history.
type Rate struct {
	Key    string
	Limit  int64
	Window time.Duration
	// Cost defaults to 1.
	Cost int64
}

// Decision is the answer to a check.
type Decision struct {
	Allowed bool
	Limit   int64
	// Used includes this check's cost, if it was allowed.
	Used      int64
	Remaining int64
	// RetryAfter is how long until a denied check fits, or Never.
	RetryAfter time.Duration
	// Reset is how long until all usage has left the window.
	Reset time.Duration
	// Charge identifies what an allowed check was charged.
	Charge string
}

// Check decides r, and charges it if it is allowed. A denial is not an error.
// After ErrUnavailable, r may have been charged, but never twice.
func (c *Client) Check(ctx context.Context, r Rate) (Decision, error) {
	// A key too large for gRPC would end the stream for every caller.
	if err := text.Required("key", r.Key); err != nil {
		return Decision{}, err
	}
	// One allocation holds the call and what it points to.
	call := &struct {
		pb.Call
		kind        pb.Call_Check
		check       pb.CheckRequest
		limit, cost int64
	}{limit: r.Limit, cost: r.Cost}
	call.Request, call.kind.Check = &call.kind, &call.check
	call.check.Key, call.check.Limit, call.check.WindowMs = r.Key, &call.limit, duration.CeilMillis(r.Window)
	if r.Cost != 0 {
		call.check.Cost = &call.cost
	}
	reply, err := c.call(ctx, &call.Call, atMostOnce)
	if err != nil {
		return Decision{}, err
	}
	return toDecision(reply.GetCheck()), nil
}

func toDecision(r *pb.CheckResponse) Decision {
	d := Decision{
		Allowed: r.GetAllowed(), Limit: r.GetLimit(), Used: r.GetUsed(), Remaining: r.GetRemaining(),
		RetryAfter: duration.FromMillis(r.GetRetryAfterMs()), Reset: duration.FromMillis(r.GetResetMs()), Charge: r.GetCharge(),
	}
	if r.GetNeverFits() {
		d.RetryAfter = Never
	}
	return d
}
