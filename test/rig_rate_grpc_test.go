package test

import (
	"context"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sluice/sluice/api/sluice/v1"
)

func ratesByUnary(t *testing.T, s *sidecar) rates {
	api := pb.NewSluiceClient(s.dial(t))
	statusOf := map[string]codes.Code{"invalid_request": codes.InvalidArgument, "unknown_policy": codes.InvalidArgument, "unavailable": codes.Unavailable}
	return func(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
		reply, err := callUnary(ctx, api, call)
		for _, detail := range status.Convert(err).Details() {
			if refusal, ok := detail.(*pb.Error); ok && statusOf[refusal.Code] == status.Code(err) {
				return &pb.Reply{Response: &pb.Reply_Error{Error: refusal}}, nil
			}
		}
		return reply, err
	}
}

func callUnary(ctx context.Context, api pb.SluiceClient, call *pb.Call) (*pb.Reply, error) {
	decided := func(d *pb.CheckResponse, err error) (*pb.Reply, error) {
		return &pb.Reply{Response: &pb.Reply_Check{Check: d}}, err
	}
	switch r := call.Request.(type) {
	case *pb.Call_Peek:
		return decided(api.Peek(ctx, r.Peek))
	case *pb.Call_Record:
		return decided(api.Record(ctx, r.Record))
	case *pb.Call_CheckAll:
		response, err := api.CheckAll(ctx, r.CheckAll)
		return &pb.Reply{Response: &pb.Reply_CheckAll{CheckAll: response}}, err
	case *pb.Call_Settle:
		response, err := api.Settle(ctx, r.Settle)
		return &pb.Reply{Response: &pb.Reply_Settle{Settle: response}}, err
	case *pb.Call_ResetUsage:
		response, err := api.Reset(ctx, r.ResetUsage)
		return &pb.Reply{Response: &pb.Reply_ResetUsage{ResetUsage: response}}, err
	}
	return decided(api.Check(ctx, call.GetCheck()))
}

// ratesBySession gives each call a stream of its own. A goodbye is an empty reply.
func ratesBySession(t *testing.T, s *sidecar) rates {
	api := pb.NewSluiceClient(s.dial(t))
	return func(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		stream, err := api.Session(ctx)
		if err != nil {
			return nil, err
		}
		if err := stream.Send(&pb.SessionRequest{Calls: []*pb.Call{call}}); err != nil {
			return nil, err
		}
		for {
			response, err := stream.Recv()
			if err != nil || response.Goodbye {
				return &pb.Reply{}, err
			}
			for _, reply := range response.Replies {
				// News of broken locks answers no call.
				if _, isNews := reply.Response.(*pb.Reply_Broken); !isNews {
					return reply, nil
				}
			}
		}
	}
}
