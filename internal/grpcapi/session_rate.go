package grpcapi

import (
	"context"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/admission"
	"github.com/sluice/sluice/pkg/ratelimit"
)

// startRate reports false for a call that is not about a rate limit.
func (ss *session) startRate(call *pb.Call) bool {
	id, s := call.Id, ss.service
	decision := func(decide func(context.Context, *pb.CheckRequest) (*pb.CheckResponse, error), r *pb.CheckRequest) {
		ss.serve(id, r, func(ctx context.Context) (*pb.Reply, error) {
			response, err := decide(ctx, r)
			return &pb.Reply{Response: &pb.Reply_Check{Check: response}}, err
		})
	}
	switch r := call.Request.(type) {
	case *pb.Call_Check:
		if r.Check.GetWaitMs() == 0 {
			ss.startDecision(id, r.Check, (*ratelimit.Limiter).StartCheck)
		} else {
			decision(s.Check, r.Check)
		}
	case *pb.Call_Record:
		if r.Record.GetWaitMs() == 0 {
			ss.startDecision(id, r.Record, (*ratelimit.Limiter).StartRecord)
		} else {
			decision(s.Record, r.Record)
		}
	case *pb.Call_Peek:
		decision(s.Peek, r.Peek)
	case *pb.Call_CheckAll:
		ss.serve(id, r.CheckAll, func(ctx context.Context) (*pb.Reply, error) {
			response, err := s.CheckAll(ctx, r.CheckAll)
			return &pb.Reply{Response: &pb.Reply_CheckAll{CheckAll: response}}, err
		})
	case *pb.Call_Settle:
		ss.serve(id, r.Settle, func(ctx context.Context) (*pb.Reply, error) {
			response, err := s.Settle(ctx, r.Settle)
			return &pb.Reply{Response: &pb.Reply_Settle{Settle: response}}, err
		})
	case *pb.Call_ResetUsage:
		ss.serve(id, r.ResetUsage, func(ctx context.Context) (*pb.Reply, error) {
			response, err := s.Reset(ctx, r.ResetUsage)
			return &pb.Reply{Response: &pb.Reply_ResetUsage{ResetUsage: response}}, err
		})
	default:
		return false
	}
	return true
}

// startDecision needs no goroutine.
func (ss *session) startDecision(id uint64, r *pb.CheckRequest, start func(*ratelimit.Limiter, ratelimit.Check, func(ratelimit.Decision, error))) {
	weight := admission.Weight(0, len(r.GetKey()), 1)
	if err := ss.service.gate.Enter(admission.Rate, weight); err != nil {
		ss.answer(id, &pb.Reply{}, err)
		return
	}
	start(ss.service.limiter, toCheck(r), func(d ratelimit.Decision, err error) {
		ss.service.gate.Leave(admission.Rate, weight)
		// One allocation holds the reply and what it points to.
		var reply struct {
			pb.Reply
			kind     pb.Reply_Check
			decision pb.CheckResponse
		}
		reply.Response, reply.kind.Check = &reply.kind, setDecision(&reply.decision, d)
		ss.answer(id, &reply.Reply, err)
	})
}
