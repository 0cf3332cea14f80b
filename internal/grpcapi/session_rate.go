package grpcapi

import (
	"context"
	"errors"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/pkg/ratelimit"
)

// startRate reports false for a call that is not about a rate limit.
func (ss *session) startRate(call *pb.Call) bool {
	id, s := call.Id, ss.service
	decision := func(decide func(context.Context, *pb.CheckRequest) (*pb.CheckResponse, error), r *pb.CheckRequest) {
		ss.serve(id, r.GetWaitMs() > 0, func(ctx context.Context) (*pb.Reply, error) {
			response, err := decide(ctx, r)
			return &pb.Reply{Response: &pb.Reply_Check{Check: response}}, err
		})
	}
	switch r := call.Request.(type) {
	case *pb.Call_Check:
		if r.Check.GetWaitMs() == 0 {
			ss.startCheck(id, r.Check)
		} else {
			decision(s.Check, r.Check)
		}
	case *pb.Call_Peek:
		decision(s.Peek, r.Peek)
	case *pb.Call_Record:
		decision(s.Record, r.Record)
	case *pb.Call_CheckAll:
		ss.serve(id, r.CheckAll.GetWaitMs() > 0, func(ctx context.Context) (*pb.Reply, error) {
			response, err := s.CheckAll(ctx, r.CheckAll)
			return &pb.Reply{Response: &pb.Reply_CheckAll{CheckAll: response}}, err
		})
	case *pb.Call_Settle:
		ss.serve(id, false, func(ctx context.Context) (*pb.Reply, error) {
			response, err := s.Settle(ctx, r.Settle)
			return &pb.Reply{Response: &pb.Reply_Settle{Settle: response}}, err
		})
	case *pb.Call_ResetUsage:
		ss.serve(id, false, func(ctx context.Context) (*pb.Reply, error) {
			response, err := s.Reset(ctx, r.ResetUsage)
			return &pb.Reply{Response: &pb.Reply_ResetUsage{ResetUsage: response}}, err
		})
	default:
		return false
	}
	return true
}

// startCheck needs no goroutine.
func (ss *session) startCheck(id uint64, r *pb.CheckRequest) {
	ss.service.limiter.StartCheck(toCheck(r), func(d ratelimit.Decision, err error) {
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

// serve finishes a call that doesn't wait even if the app hangs up: its last act
// may have been to record or to give back.
func (ss *session) serve(id uint64, waits bool, work func(context.Context) (*pb.Reply, error)) {
	ctx := context.Background()
	if waits {
		var err error
		if ctx, err = ss.beginWait(id); err != nil {
			ss.answer(id, &pb.Reply{}, err)
			return
		}
	}
	ss.crew.run(func() {
		reply, err := work(ctx)
		if waits {
			ss.endWait(id)
		}
		if errors.Is(err, ratelimit.ErrDraining) {
			// The goodbye says that it did not run, so the client can ask the next sidecar.
			ss.settle(1)
		} else {
			ss.answer(id, reply, err)
		}
	})
}
