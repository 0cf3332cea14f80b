package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/sluice/sluice/api/sluice/v1"
)

const maxUnits = 1_000_000_000_000

// bound is the range of a number, or of the length of a text or a list.
type bound struct {
	field       string
	least, most int64
	call        func(n int64) error
}

func TestEachBoundOverGRPC(t *testing.T) {
	t.Parallel()
	api := pb.NewSluiceClient(fleetOn(t, "single").start(t).dial(t))
	text := func(size int64) string { return strings.Repeat("x", int(size)) }
	count := 0
	fresh := func() string {
		count++
		return fmt.Sprint("n", count)
	}
	check := func(r *pb.CheckRequest) error { return errorOf(api.Check(patient(t), r)) }
	acquire := func(r *pb.AcquireRequest) error { return errorOf(api.Acquire(patient(t), r)) }
	ttl := new(hourMillis)
	held, err := api.Acquire(patient(t), &pb.AcquireRequest{Name: "held", TtlMs: ttl})
	must(t, err)

	for _, b := range []bound{
		{"key", 1, 1024, func(n int64) error { return check(perHour(text(n), 1)) }},
		{"limit", 0, maxUnits, func(n int64) error { return check(perHour("k", n)) }},
		{"cost", 1, maxUnits, func(n int64) error { return check(costing(perHour("k", 1), n)) }},
		{"wait", 0, dayMillis, func(n int64) error { return check(waiting(perHour(fresh(), 1), n)) }},
		{"window", 10, 366 * dayMillis, func(n int64) error { return check(&pb.CheckRequest{Key: "k", Limit: new(int64(1)), WindowMs: n}) }},
		{"checks", 1, maxChecks, func(n int64) error {
			return errorOf(api.CheckAll(patient(t), &pb.CheckAllRequest{Checks: slices.Repeat([]*pb.CheckRequest{perHour("k", 1)}, int(n))}))
		}},
		{"cost", 0, maxUnits, func(n int64) error {
			one := perHour(fresh(), 1)
			d, err := api.Check(patient(t), one)
			must(t, err)
			return errorOf(api.Settle(patient(t), &pb.SettleRequest{Check: costing(one, n), Charge: d.Charge}))
		}},
		{"name", 1, 1024, func(n int64) error { return acquire(&pb.AcquireRequest{Name: text(n), TtlMs: ttl}) }},
		{"owner", 0, 1024, func(n int64) error { return acquire(&pb.AcquireRequest{Name: fresh(), Owner: text(n), TtlMs: ttl}) }},
		{"names", 1, maxNames, func(n int64) error {
			return acquire(&pb.AcquireRequest{Names: numbered(fresh()+"-", int(n)), TtlMs: ttl})
		}},
		{"permits", 1, 10_000, func(n int64) error { return acquire(&pb.AcquireRequest{Name: fresh(), Permits: &n, TtlMs: ttl}) }},
		{"wait", 0, dayMillis, func(n int64) error { return acquire(&pb.AcquireRequest{Name: fresh(), WaitMs: n, TtlMs: ttl}) }},
		// The wait lets a busy machine try again, if the shortest lease is spent before it is confirmed.
		{"ttl", 100, dayMillis, func(n int64) error { return acquire(&pb.AcquireRequest{Name: fresh(), TtlMs: &n, WaitMs: hourMillis}) }},
	} {
		must(t, b.call(b.least))
		must(t, b.call(b.most))
		for _, past := range []int64{b.least - 1, b.most + 1} {
			if past >= 0 || b.field != "owner" {
				wantGRPCError(t, b.call(past), codes.InvalidArgument, "invalid_request", strings.TrimSuffix(b.field, "s"))
			}
		}
	}
	extend := func(n int64) error {
		return errorOf(api.Extend(patient(t), &pb.ExtendRequest{Lease: held.Lease, TtlMs: &n}))
	}
	must(t, extend(dayMillis))
	wantGRPCError(t, extend(dayMillis+1), codes.InvalidArgument, "invalid_request", "ttl")

	// A field from a later release is the only padding that a good request can have.
	ofSize := func(size int) *pb.CheckRequest {
		r, tag := perHour("k", 1), protowire.AppendTag(nil, 1000, protowire.BytesType)
		r.ProtoReflect().SetUnknown(protowire.AppendBytes(tag, make([]byte, size-proto.Size(r)-len(tag)-protowire.SizeVarint(maxBodyBytes))))
		wantEqual(t, "size", proto.Size(r), size)
		return r
	}
	must(t, check(ofSize(maxBodyBytes)))
	wantEqual(t, "the status past 1 MiB", status.Code(check(ofSize(maxBodyBytes+1))), codes.ResourceExhausted)
}
