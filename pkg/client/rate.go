package client

import (
	"cmp"
	"context"
	"time"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/pkg/fault"
)

// maxRates is the sidecar's bound. It also keeps one call within a gRPC message.
const maxRates = 64

// Rate asks whether Cost more units fit within Limit per Window, or within Policy.
// Usage is kept by Policy, Key and window, so a new Limit or Plan keeps the history.
type Rate struct {
	Key    string
	Limit  int64
	Window time.Duration
	// Policy is one of the sidecar's policy file, in place of Limit and Window.
	Policy string
	// Plan is one of that policy's plans.
	Plan string
	// Cost defaults to 1.
	Cost int64
}

// validate refuses text too large for gRPC, which would end the stream for every
// caller. The rest is the sidecar's to judge.
func (r Rate) validate() error {
	return cmp.Or(text.Required("key", r.Key), text.Optional("policy", r.Policy), text.Optional("plan", r.Plan))
}

func validateAll(rates []Rate) error {
	if len(rates) == 0 || len(rates) > maxRates {
		return fault.New(fault.InvalidRequest, "checks has %d entries: give 1 to %d", len(rates), maxRates)
	}
	for i, r := range rates {
		err := r.validate()
		if err != nil && len(rates) > 1 {
			err = fault.New(fault.InvalidRequest, "checks[%d].%s", i, fault.From(err).Message)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rateRequest holds a request and what it points to, for one allocation.
type rateRequest struct {
	check       pb.CheckRequest
	limit, cost int64
}

func (q *rateRequest) set(r Rate) *pb.CheckRequest {
	q.limit, q.cost = r.Limit, r.Cost
	q.check.Key, q.check.Policy, q.check.Plan, q.check.WindowMs = r.Key, r.Policy, r.Plan, duration.CeilMillis(r.Window)
	// Without a policy, 0 is a limit. With one, any other goes along, to be refused.
	if r.Policy == "" || r.Limit != 0 {
		q.check.Limit = &q.limit
	}
	if r.Cost != 0 {
		q.check.Cost = &q.cost
	}
	return &q.check
}

func (r Rate) request() *pb.CheckRequest { return new(rateRequest).set(r) }

// Check decides r, and charges it if it is allowed. A denial is not an error.
// After ErrUnavailable, r may have been charged, but never twice.
func (c *Client) Check(ctx context.Context, r Rate) (Decision, error) {
	// One allocation holds the call and what it points to.
	call := &struct {
		pb.Call
		kind    pb.Call_Check
		request rateRequest
	}{}
	call.Request, call.kind.Check = &call.kind, call.request.set(r)
	reply, err := c.callAbout(ctx, &call.Call, atMostOnce, r)
	return toDecision(reply.GetCheck()), err
}

// CheckAll charges all of 1 to 64 rates, or none. A denial is not an error.
func (c *Client) CheckAll(ctx context.Context, rates ...Rate) (Verdict, error) {
	reply, err := c.callAbout(ctx, checkCall(rates, 0), atMostOnce, rates...)
	return toVerdict(reply), err
}

func checkCall(rates []Rate, wait time.Duration) *pb.Call {
	if len(rates) == 1 {
		check := rates[0].request()
		check.WaitMs = wait.Milliseconds()
		return &pb.Call{Request: &pb.Call_Check{Check: check}}
	}
	all := &pb.CheckAllRequest{WaitMs: wait.Milliseconds()}
	for _, r := range rates {
		all.Checks = append(all.Checks, r.request())
	}
	return &pb.Call{Request: &pb.Call_CheckAll{CheckAll: all}}
}

// Peek says what Check would decide, and charges nothing.
func (c *Client) Peek(ctx context.Context, r Rate) (Decision, error) {
	reply, err := c.callAbout(ctx, &pb.Call{Request: &pb.Call_Peek{Peek: r.request()}}, idempotent, r)
	return toDecision(reply.GetCheck()), err
}

// Record charges work that is already done, even past the limit.
func (c *Client) Record(ctx context.Context, r Rate) (Decision, error) {
	reply, err := c.callAbout(ctx, recordCall(r), atMostOnce, r)
	return toDecision(reply.GetCheck()), err
}

func recordCall(r Rate) *pb.Call { return &pb.Call{Request: &pb.Call_Record{Record: r.request()}} }

// Settle corrects the Charge of r's Decision to what the call really cost; 0 gives
// it all back. It reports false, and changes nothing, if the charge was settled
// before, is older than 15 minutes or a Reset, or was unlimited or degraded.
func (c *Client) Settle(ctx context.Context, r Rate, charge string, cost int64) (bool, error) {
	if err := text.Required("charge", charge); err != nil {
		return false, err
	}
	reply, err := c.callAbout(ctx, settleCall(r, charge, cost), atMostOnce, r)
	return reply.GetSettle().GetSettled(), err
}

func settleCall(r Rate, charge string, cost int64) *pb.Call {
	check := r.request()
	check.Cost = &cost
	return &pb.Call{Request: &pb.Call_Settle{Settle: &pb.SettleRequest{Check: check, Charge: charge}}}
}

// Reset forgets the usage of r's key, and its lockout.
func (c *Client) Reset(ctx context.Context, r Rate) error {
	// Sent twice, it could forget what was used in between.
	_, err := c.callAbout(ctx, &pb.Call{Request: &pb.Call_ResetUsage{ResetUsage: r.request()}}, atMostOnce, r)
	return err
}

// callAbout is call, after the records that are under way for the rates' keys.
func (c *Client) callAbout(ctx context.Context, call *pb.Call, resend resend, rates ...Rate) (*pb.Reply, error) {
	if err := validateAll(rates); err != nil {
		return nil, err
	}
	if c.records.idle() {
		return c.call(ctx, call, resend)
	}
	giveUpAt := time.Now().Add(c.timeout)
	if err := c.records.await(ctx, rates); err != nil {
		return nil, err
	}
	return c.callWithin(ctx, call, resend, time.Until(giveUpAt))
}
