package test

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/redistest"
)

const (
	serviceName = "sluice.v1.Sluice"
	hourMillis  = int64(time.Hour / time.Millisecond)
)

func TestUnaryCheck(t *testing.T) {
	t.Parallel()
	api := pb.NewSluiceClient(fleetOn(t, "single").start(t).dial(t))
	check := func(cost *int64) *pb.CheckResponse {
		d, err := api.Check(patient(t), &pb.CheckRequest{Key: "k", Limit: new(int64(3)), WindowMs: hourMillis, Cost: cost})
		must(t, err)
		return d
	}

	if d := check(nil); !d.Allowed || d.Limit != 3 || d.Used != 1 || d.Remaining != 2 || d.ResetMs != hourMillis || d.Charge == "" {
		t.Errorf("got %v, want 1 of 3 charged", d)
	}
	denied := check(new(int64(3)))
	if denied.Allowed || denied.NeverFits || denied.Used != 1 {
		t.Errorf("got %v, want a denial that waiting will mend", denied)
	}
	wantNearly(t, "retry_after_ms", denied.RetryAfterMs, time.Hour)
	if d := check(new(int64(4))); d.Allowed || !d.NeverFits || d.RetryAfterMs != 0 {
		t.Errorf("got %v, want never_fits", d)
	}
}

func TestUnaryLocks(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	conn, ctx := s.dial(t), patient(t)
	api := pb.NewSluiceClient(conn)

	g, err := api.Acquire(ctx, &pb.AcquireRequest{Name: "job", TtlMs: new(hourMillis), Owner: "web-1"})
	must(t, err)
	wantNearly(t, "valid_for_ms", g.ValidForMs, time.Hour)

	_, err = api.Acquire(ctx, &pb.AcquireRequest{Name: "job"})
	refusal := wantGRPCError(t, err, codes.Aborted, "lock_held", "web-1")
	state, err := api.Inspect(ctx, &pb.InspectRequest{Name: "job"})
	must(t, err)
	for _, holders := range [][]*pb.Holder{refusal.Holders, state.Holders} {
		if len(holders) != 1 || holders[0].Owner != "web-1" || holders[0].Token != g.Token {
			t.Errorf("holders = %v, want web-1 with token %d", holders, g.Token)
		}
	}

	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	inBackground(t, func() (*pb.AcquireResponse, error) {
		return api.Acquire(waiting, &pb.AcquireRequest{Name: "job", WaitMs: hourMillis})
	})
	s.awaitWaiters(t, "job", 1)
	cancel()
	s.awaitWaiters(t, "job", 0)

	extended, err := api.Extend(ctx, &pb.ExtendRequest{Lease: g.Lease, TtlMs: new(2 * hourMillis)})
	must(t, err)
	wantNearly(t, "valid_for_ms", extended.ValidForMs, 2*time.Hour)
	// The two APIs share their leases.
	s.extend(t, leaseBody(g.Lease))

	for _, wasHeld := range []bool{true, false} {
		r, err := api.Release(ctx, &pb.ReleaseRequest{Lease: g.Lease})
		must(t, err)
		wantEqual(t, "released", r.Released, wasHeld)
	}
	_, err = api.Extend(ctx, &pb.ExtendRequest{Lease: g.Lease})
	wantGRPCError(t, err, codes.FailedPrecondition, "lease_lost", "job")
}

func TestUnaryModesAndNames(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "cluster").start(t)
	api, ctx := pb.NewSluiceClient(s.dial(t)), patient(t)
	ttl := new(hourMillis)

	for range 3 {
		must(t, errorOf(api.Acquire(ctx, &pb.AcquireRequest{Name: "read", TtlMs: ttl, Shared: true})))
	}
	wantGRPCError(t, errorOf(api.Acquire(ctx, &pb.AcquireRequest{Name: "read"})), codes.Aborted, "lock_held")

	oneOfTwo := &pb.AcquireRequest{Name: "pool", TtlMs: ttl, Permits: new(int64(2))}
	for range 2 {
		must(t, errorOf(api.Acquire(ctx, oneOfTwo)))
	}
	wantGRPCError(t, errorOf(api.Acquire(ctx, oneOfTwo)), codes.Aborted, "lock_held")

	wantGRPCError(t, errorOf(api.Acquire(ctx, &pb.AcquireRequest{Names: []string{"a", "pool"}, TtlMs: ttl})), codes.Aborted, "lock_held", "pool")
	s.awaitFree(t, "a")
	g, err := api.Acquire(ctx, &pb.AcquireRequest{Names: []string{"b", "a"}, TtlMs: ttl})
	must(t, err)
	wantEqual(t, "token", g.Token, 0)
	wantTokens(t, s, g.Tokens, "a", "b")
}

func TestUnaryListAndBreak(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "cluster").start(t)
	api, ctx := pb.NewSluiceClient(s.dial(t)), patient(t)
	names := s.holdMany(t, "job-", severalPages)
	held := s.hold(t, "other")

	var listed []string
	for request := (&pb.ListRequest{Prefix: "job-"}); ; {
		r, err := api.List(ctx, request)
		must(t, err)
		for _, state := range r.Locks {
			listed = append(listed, state.Name)
			wantEqual(t, "holders", len(state.Holders), 1)
		}
		if request.Cursor = r.Cursor; r.Cursor == "" {
			break
		}
	}
	wantSame(t, "the names", sortedOnce(listed), names)

	for _, step := range []struct {
		request *pb.BreakRequest
		broken  int
	}{
		{&pb.BreakRequest{Name: "other", Token: new(held.Token + 1)}, 0},
		{&pb.BreakRequest{Name: "other", Token: new(held.Token)}, 1},
		{&pb.BreakRequest{Name: names[0]}, 1},
		{&pb.BreakRequest{Name: names[0]}, 0},
	} {
		r, err := api.Break(ctx, step.request)
		must(t, err)
		wantEqual(t, "holders broken by "+step.request.String(), len(r.Holders), step.broken)
	}
}

func TestUnaryBadInputIsExplainedAndChangesNothing(t *testing.T) {
	t.Parallel()
	env := redistest.Shared(t, "single")
	f := newFleet(t, env.URL)
	api, ctx := pb.NewSluiceClient(f.start(t).dial(t)), patient(t)
	five := new(int64(5))
	holdError := func(request *pb.HoldRequest) error {
		stream, err := api.Hold(ctx, request)
		must(t, err)
		return errorOf(stream.Recv())
	}
	for _, bad := range []struct {
		field string
		err   error
	}{
		{"key", errorOf(api.Check(ctx, &pb.CheckRequest{Key: tooLongText, Limit: five, WindowMs: 1000}))},
		{"limit", errorOf(api.Check(ctx, &pb.CheckRequest{Key: "k", WindowMs: 1000}))},
		{"window", errorOf(api.Check(ctx, &pb.CheckRequest{Key: "k", Limit: five, WindowMs: 9}))},
		// In nanoseconds, this wraps around to one second.
		{"window", errorOf(api.Check(ctx, &pb.CheckRequest{Key: "k", Limit: five, WindowMs: 1<<58 + 1000}))},
		{"cost", errorOf(api.Check(ctx, &pb.CheckRequest{Key: "k", Limit: five, WindowMs: 1000, Cost: new(int64(0))}))},
		{"name", errorOf(api.Acquire(ctx, &pb.AcquireRequest{}))},
		{"ttl", errorOf(api.Acquire(ctx, &pb.AcquireRequest{Name: "k", TtlMs: new(int64(0))}))},
		{"ttl", errorOf(api.Acquire(ctx, &pb.AcquireRequest{Name: "k", TtlMs: new(int64(math.MaxInt64))}))},
		{"wait", errorOf(api.Acquire(ctx, &pb.AcquireRequest{Name: "k", WaitMs: -1}))},
		{"resume", errorOf(api.Acquire(ctx, &pb.AcquireRequest{Name: "k", Resume: &pb.Resume{Id: []byte("short"), Ask: 1}}))},
		{"lease", errorOf(api.Extend(ctx, &pb.ExtendRequest{Lease: "nonsense"}))},
		{"lease", errorOf(api.Release(ctx, &pb.ReleaseRequest{}))},
		{"name", errorOf(api.Inspect(ctx, &pb.InspectRequest{}))},
		{"names", errorOf(api.Acquire(ctx, &pb.AcquireRequest{Names: numbered("n", maxNames+1)}))},
		{"names[1]", errorOf(api.Acquire(ctx, &pb.AcquireRequest{Names: []string{"k", ""}}))},
		{"name and names", errorOf(api.Acquire(ctx, &pb.AcquireRequest{Name: "k", Names: []string{"l"}}))},
		{"permits", errorOf(api.Acquire(ctx, &pb.AcquireRequest{Name: "k", Permits: new(int64(0))}))},
		{"permits", errorOf(api.Acquire(ctx, &pb.AcquireRequest{Name: "k", Permits: new(int64(10_001))}))},
		{"shared and permits", errorOf(api.Acquire(ctx, &pb.AcquireRequest{Name: "k", Shared: true, Permits: five}))},
		{"name", holdError(&pb.HoldRequest{})},
		{"lease", holdError(&pb.HoldRequest{Lease: "nonsense"})},
		{"max_hold", holdError(&pb.HoldRequest{Acquire: &pb.AcquireRequest{Name: "k"}, MaxHoldMs: new(int64(99))})},
		{"max_hold", holdError(&pb.HoldRequest{Acquire: &pb.AcquireRequest{Name: "k"}, MaxHoldMs: new(366*24*hourMillis + 1)})},
		{"prefix", errorOf(api.List(ctx, &pb.ListRequest{Prefix: tooLongText}))},
		{"cursor", errorOf(api.List(ctx, &pb.ListRequest{Cursor: "nonsense"}))},
		{"name", errorOf(api.Break(ctx, &pb.BreakRequest{}))},
		{"token", errorOf(api.Break(ctx, &pb.BreakRequest{Name: "k", Token: new(int64(0))}))},
		{"token", errorOf(api.Break(ctx, &pb.BreakRequest{Name: "k", Token: new(int64(1 << 53))}))},
	} {
		t.Run(bad.field, func(t *testing.T) { wantGRPCError(t, bad.err, codes.InvalidArgument, "invalid_request", bad.field) })
	}
	wantEqual(t, "keys", len(keysOf(t, env.Rig, f)), 0)
}

func TestUnaryCallsSayWhetherToTryAgain(t *testing.T) {
	t.Parallel()
	request := &pb.AcquireRequest{Name: "job"}
	_, err := pb.NewSluiceClient(startCutOff(t, deadRedis(t)).dial(t)).Acquire(patient(t), request)
	wantGRPCError(t, err, codes.Unavailable, "unavailable", "Redis")
	_, err = pb.NewSluiceClient(startLockedOut(t).dial(t)).Acquire(patient(t), request)
	wantGRPCError(t, err, codes.Internal, "misconfigured", "--redis-password-file")
}

func TestHealthAndReflection(t *testing.T) {
	t.Parallel()
	conn, ctx := fleetOn(t, "embedded").start(t).dial(t), patient(t)
	for _, service := range []string{"", serviceName} {
		health, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: service})
		must(t, err)
		wantEqual(t, "health of "+service, health.Status, grpc_health_v1.HealthCheckResponse_SERVING)
	}

	stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
	must(t, err)
	ask := func(request *grpc_reflection_v1.ServerReflectionRequest) *grpc_reflection_v1.ServerReflectionResponse {
		must(t, stream.Send(request))
		response, err := stream.Recv()
		must(t, err)
		return response
	}
	services := ask(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{},
	}).GetListServicesResponse().GetService()
	if !slices.ContainsFunc(services, func(s *grpc_reflection_v1.ServiceResponse) bool { return s.Name == serviceName }) {
		t.Errorf("the services are %v, want %s among them", services, serviceName)
	}
	files := ask(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: serviceName},
	}).GetFileDescriptorResponse().GetFileDescriptorProto()
	wantEqual(t, "files that describe the service", len(files), 1)
}
