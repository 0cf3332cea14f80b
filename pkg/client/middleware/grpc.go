package middleware

import (
	"context"
	"errors"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sluice/sluice/pkg/client"
)

// Interceptor is RateLimit for a gRPC server, and its fields mean the same.
//
//	limit := middleware.Interceptor{Client: c, Rate: rateOf}
//	server := grpc.NewServer(grpc.ChainUnaryInterceptor(limit.Unary()), grpc.ChainStreamInterceptor(limit.Stream()))
//
// A denial is ResourceExhausted, with RetryInfo if waiting will help. An outage is
// Unavailable, ErrNoKey is InvalidArgument, and a mistake is Internal.
type Interceptor struct {
	Client   *client.Client
	Rate     func(ctx context.Context, fullMethod string) client.Rate
	Rates    func(ctx context.Context, fullMethod string) []client.Rate
	Wait     time.Duration
	FailOpen bool
	OnError  func(context.Context, error)
}

// Unary charges each call. It panics without a Client and one of Rate and Rates.
func (i Interceptor) Unary() grpc.UnaryServerInterceptor {
	mustBeComplete("Interceptor", i.Client, i.Rate != nil, i.Rates != nil)
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if err := i.admit(ctx, info.FullMethod); err != nil {
			return nil, err
		}
		return next(ctx, request)
	}
}

// Stream charges each stream once, when it opens. It panics as Unary does.
func (i Interceptor) Stream() grpc.StreamServerInterceptor {
	mustBeComplete("Interceptor", i.Client, i.Rate != nil, i.Rates != nil)
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		if err := i.admit(stream.Context(), info.FullMethod); err != nil {
			return err
		}
		return next(server, stream)
	}
}

func (i Interceptor) admit(ctx context.Context, method string) error {
	var rates []client.Rate
	if i.Rate != nil {
		rates = append(rates, i.Rate(ctx, method))
	} else {
		rates = i.Rates(ctx, method)
	}
	_, verdict, err := admitter{i.Client, i.Wait, i.FailOpen, i.OnError}.admit(ctx, rates)
	switch {
	case verdict.Allowed:
		return nil
	case err == nil:
		return exhausted(verdict.RetryAfter)
	case errors.Is(err, ErrNoKey):
		return status.Error(codes.InvalidArgument, err.Error())
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	case isPassing(err):
		return status.Error(codes.Unavailable, "the rate limit could not be checked: try again")
	}
	return status.Error(codes.Internal, "the rate limit is misconfigured")
}

func exhausted(retryAfter time.Duration) error {
	denial := status.New(codes.ResourceExhausted, "too many requests")
	if retryAfter != client.Never {
		// It fails only for the code OK.
		denial, _ = denial.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(retryAfter)})
	}
	return denial.Err()
}
