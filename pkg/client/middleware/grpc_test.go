package middleware_test

import (
	"context"
	"net"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/client/clienttest"
	"github.com/sluice/sluice/pkg/client/middleware"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// wantCode makes a unary call and opens a stream. A retry of 0 stands for no RetryInfo.
func wantCode(t *testing.T, limit middleware.Interceptor, code codes.Code, retry time.Duration) {
	t.Helper()
	server, listener := grpc.NewServer(grpc.UnaryInterceptor(limit.Unary()), grpc.StreamInterceptor(limit.Stream())), must(net.Listen("tcp", "127.0.0.1:0"))
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn := must(grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()

	_, unaryErr := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
	_, streamErr := must(healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})).Recv()
	for _, err := range []error{unaryErr, streamErr} {
		var delay time.Duration
		for _, detail := range status.Convert(err).Details() {
			delay = detail.(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
		}
		if status.Code(err) != code || delay != retry {
			t.Errorf("got %v and a delay of %s, want %s and %s", err, delay, code, retry)
		}
	}
}

func TestInterceptors(t *testing.T) {
	sluice := clienttest.New(t)
	limit := middleware.Interceptor{Client: sluice.Client, OnError: quiet, Rate: func(_ context.Context, method string) client.Rate {
		return client.Rate{Key: method, Limit: 1, Window: time.Minute}
	}}
	wantCode(t, limit, codes.OK, 0)
	wantCode(t, limit, codes.ResourceExhausted, time.Minute)

	for code, rate := range map[codes.Code]client.Rate{
		codes.ResourceExhausted: {Key: "never fits", Window: time.Minute},
		codes.InvalidArgument:   {},
		codes.Internal:          {Key: "k", Policy: "unknown"},
	} {
		rates := func(context.Context, string) []client.Rate { return []client.Rate{rate} }
		wantCode(t, middleware.Interceptor{Client: sluice.Client, Rates: rates, FailOpen: true, OnError: quiet}, code, 0)
	}

	sluice.Advance(time.Minute)
	sluice.SetUnavailable(true)
	wantCode(t, limit, codes.Unavailable, 0)
	limit.FailOpen = true
	wantCode(t, limit, codes.OK, 0)
}
