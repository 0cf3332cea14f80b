package grpcapi

import (
	"context"
	"time"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/ratelimit"
)

func (s *service) Check(ctx context.Context, r *pb.CheckRequest) (*pb.CheckResponse, error) {
	d, err := s.limiter.Wait(ctx, toCheck(r), duration.FromMillis(r.GetWaitMs()))
	return setDecision(&pb.CheckResponse{}, d), err
}

func (s *service) CheckAll(ctx context.Context, r *pb.CheckAllRequest) (*pb.CheckAllResponse, error) {
	if err := refuseWait(r.Checks...); err != nil {
		return nil, err
	}
	checks := make([]ratelimit.Check, len(r.Checks))
	for i, c := range r.Checks {
		checks[i] = toCheck(c)
	}
	v, err := s.limiter.CheckAll(ctx, checks, duration.FromMillis(r.WaitMs))
	response := &pb.CheckAllResponse{Allowed: v.Allowed}
	response.RetryAfterMs, response.NeverFits = fromRetry(v.RetryAfter)
	for _, d := range v.Results {
		response.Results = append(response.Results, setDecision(&pb.CheckResponse{}, d))
	}
	return response, err
}

func (s *service) Peek(ctx context.Context, r *pb.CheckRequest) (*pb.CheckResponse, error) {
	return report(ctx, r, s.limiter.Peek)
}

func (s *service) Record(ctx context.Context, r *pb.CheckRequest) (*pb.CheckResponse, error) {
	return report(ctx, r, s.limiter.Record)
}

func report(ctx context.Context, r *pb.CheckRequest, decide func(context.Context, ratelimit.Check) (ratelimit.Decision, error)) (*pb.CheckResponse, error) {
	if err := refuseWait(r); err != nil {
		return nil, err
	}
	d, err := decide(ctx, toCheck(r))
	return setDecision(&pb.CheckResponse{}, d), err
}

func (s *service) Settle(ctx context.Context, r *pb.SettleRequest) (*pb.SettleResponse, error) {
	if err := refuseWait(r.Check); err != nil {
		return nil, err
	}
	settled, err := s.limiter.Settle(ctx, toCheck(r.Check), r.Charge)
	return &pb.SettleResponse{Settled: settled}, err
}

func (s *service) Reset(ctx context.Context, r *pb.CheckRequest) (*pb.Empty, error) {
	if err := refuseWait(r); err != nil {
		return nil, err
	}
	return &pb.Empty{}, s.limiter.Reset(ctx, toCheck(r))
}

// refuseWait stands for HTTP's unknown field: several calls share one message here.
func refuseWait(checks ...*pb.CheckRequest) error {
	for _, r := range checks {
		if r.GetWaitMs() != 0 {
			return fault.New(fault.InvalidRequest, "wait_ms has no meaning here: give it only to Check, or to CheckAll as a whole")
		}
	}
	return nil
}

func toCheck(r *pb.CheckRequest) ratelimit.Check {
	if r == nil {
		return ratelimit.Check{}
	}
	return ratelimit.Check{Key: r.Key, Limit: r.Limit, Window: duration.FromMillis(r.WindowMs), Policy: r.Policy, Plan: r.Plan, Cost: r.Cost}
}

func setDecision(r *pb.CheckResponse, d ratelimit.Decision) *pb.CheckResponse {
	r.Allowed, r.Charge, r.Rule = d.Allowed, d.Charge, d.Rule
	r.Limit, r.WindowMs, r.Used, r.Remaining, r.ResetMs = d.Limit, d.Window.Milliseconds(), d.Used, d.Remaining, duration.CeilMillis(d.Reset)
	r.RetryAfterMs, r.NeverFits = fromRetry(d.RetryAfter)
	r.Unlimited, r.Blocked, r.Degraded, r.Shadow, r.ShadowDenied = d.Unlimited, d.Blocked, d.Degraded, d.Shadow, d.ShadowDenied
	for _, u := range d.Tiers {
		tier := &pb.Tier{Limit: u.Limit, WindowMs: u.Window.Milliseconds(), Used: u.Used, Remaining: u.Remaining, ResetMs: duration.CeilMillis(u.Reset)}
		tier.RetryAfterMs, tier.NeverFits = fromRetry(u.RetryAfter)
		r.Tiers = append(r.Tiers, tier)
	}
	return r
}

func fromRetry(retry time.Duration) (ms int64, neverFits bool) {
	if retry == ratelimit.Never {
		return 0, true
	}
	return duration.CeilMillis(retry), false
}
