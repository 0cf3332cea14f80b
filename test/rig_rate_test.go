package test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/redistest"
)

const dayMillis = 24 * hourMillis

// rates makes rate calls by one transport, so that one test serves them all. A
// refusal is a reply with an Error. It may be called from any goroutine.
type rates func(context.Context, *pb.Call) (*pb.Reply, error)

var rateTransports = map[string]func(*testing.T, *sidecar) rates{"HTTP": ratesByHTTP, "unary": ratesByUnary, "Session": ratesBySession}

// eachRateTransport runs a subtest for each, on a sidecar of its own.
func eachRateTransport(t *testing.T, store, policies string, run func(t *testing.T, api rates)) {
	for name, connect := range rateTransports {
		t.Run(name, func(t *testing.T) {
			run(t, connect(t, fleetOn(t, store).start(t, "--policies="+fileWith(t, policies))))
		})
	}
}

func perHour(key string, limit int64) *pb.CheckRequest {
	return &pb.CheckRequest{Key: key, Limit: &limit, WindowMs: hourMillis}
}

func byPolicy(policy, key string) *pb.CheckRequest { return &pb.CheckRequest{Key: key, Policy: policy} }

func costing(r *pb.CheckRequest, cost int64) *pb.CheckRequest {
	r = proto.CloneOf(r)
	r.Cost = &cost
	return r
}

func waiting(r *pb.CheckRequest, millis int64) *pb.CheckRequest {
	r = proto.CloneOf(r)
	r.WaitMs = millis
	return r
}

func checkCall(r *pb.CheckRequest) *pb.Call  { return &pb.Call{Request: &pb.Call_Check{Check: r}} }
func peekCall(r *pb.CheckRequest) *pb.Call   { return &pb.Call{Request: &pb.Call_Peek{Peek: r}} }
func recordCall(r *pb.CheckRequest) *pb.Call { return &pb.Call{Request: &pb.Call_Record{Record: r}} }
func resetCall(r *pb.CheckRequest) *pb.Call {
	return &pb.Call{Request: &pb.Call_ResetUsage{ResetUsage: r}}
}

func checkAllCall(waitMillis int64, checks ...*pb.CheckRequest) *pb.Call {
	return &pb.Call{Request: &pb.Call_CheckAll{CheckAll: &pb.CheckAllRequest{Checks: checks, WaitMs: waitMillis}}}
}

func settleCall(r *pb.CheckRequest, charge string) *pb.Call {
	return &pb.Call{Request: &pb.Call_Settle{Settle: &pb.SettleRequest{Check: r, Charge: charge}}}
}

func checksOf(checks ...string) string { return `{"checks":[` + strings.Join(checks, ",") + `]}` }

func (api rates) do(t *testing.T, call *pb.Call) *pb.Reply {
	t.Helper()
	reply, err := api(patient(t), call)
	must(t, err)
	return reply
}

// want wants a reply with this summary.
func (api rates) want(t *testing.T, call *pb.Call, summary string) *pb.Reply {
	t.Helper()
	reply := api.do(t, call)
	wantEqual(t, fmt.Sprintf("the reply to %.200v", call), summaryOf(reply), summary)
	return reply
}

func (api rates) wantError(t *testing.T, call *pb.Call, code string, mentions ...string) {
	t.Helper()
	wantMention(t, api.want(t, call, code).GetError().GetMessage(), mentions...)
}

// summaryOf has all of a reply but its times, its charges' text and its message.
func summaryOf(reply *pb.Reply) string {
	switch r := reply.Response.(type) {
	case *pb.Reply_Check:
		return summaryOfDecision(r.Check)
	case *pb.Reply_CheckAll:
		summary := outcomeOf(r.CheckAll.Allowed, r.CheckAll.NeverFits)
		for _, d := range r.CheckAll.Results {
			summary += " (" + summaryOfDecision(d) + ")"
		}
		return summary
	case *pb.Reply_Settle:
		return fmt.Sprint("settled ", r.Settle.Settled)
	case *pb.Reply_ResetUsage:
		return "reset"
	}
	return reply.GetError().GetCode()
}

func summaryOfDecision(d *pb.CheckResponse) string {
	summary := fmt.Sprintf("%s %d+%d/%d", outcomeOf(d.Allowed, d.NeverFits), d.Used, d.Remaining, d.Limit)
	for _, tier := range d.Tiers {
		summary += fmt.Sprintf(" [%dh %s %d+%d/%d]", tier.WindowMs/hourMillis, outcomeOf(tier.RetryAfterMs == 0, tier.NeverFits), tier.Used, tier.Remaining, tier.Limit)
	}
	for _, mark := range []struct {
		text string
		set  bool
	}{
		{"rule=" + d.Rule, d.Rule != ""}, {"unlimited", d.Unlimited}, {"blocked", d.Blocked},
		{"degraded", d.Degraded}, {"shadow_denied", d.ShadowDenied}, {"charged", d.Charge != ""},
	} {
		if mark.set {
			summary += " " + mark.text
		}
	}
	return summary
}

func outcomeOf(allowed, neverFits bool) string {
	switch {
	case neverFits:
		return "never"
	case allowed:
		return "allowed"
	}
	return "denied"
}

// fill uses up a limit of 1 an hour, and returns the call that gives it back.
func (api rates) fill(t *testing.T, one *pb.CheckRequest) (giveBack *pb.Call) {
	t.Helper()
	return settleCall(costing(one, 0), api.want(t, checkCall(one), "allowed 1+0/1 charged").GetCheck().GetCharge())
}

// queue returns once the call waits for that limit, as the last of count. It waits until ctx ends.
func (api rates) queue(ctx context.Context, t *testing.T, call *pb.Call, one *pb.CheckRequest, count int64) *future[*pb.Reply] {
	t.Helper()
	waiter := inBackground(t, func() (*pb.Reply, error) { return api(ctx, call) })
	api.awaitWaiters(t, one, count)
	return waiter
}

// awaitWaiters asks how long a newcomer would wait: an hour more for each one before it.
func (api rates) awaitWaiters(t *testing.T, one *pb.CheckRequest, count int64) {
	t.Helper()
	redistest.Eventually(t, fmt.Sprintf("%d to wait for %q", count, one.Key), func() bool {
		return (api.do(t, checkCall(waiting(one, 1))).GetCheck().GetRetryAfterMs()-1)/hourMillis == count
	})
}
