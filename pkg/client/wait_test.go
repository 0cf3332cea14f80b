package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/fault"
)

const day = 24 * time.Hour

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func waitInBackground(ctx context.Context, c *client.Client, rates ...client.Rate) <-chan error {
	return inBackground(func() error { return errorOf(c.WaitAll(ctx, rates...)) })
}

func wantWait(t *testing.T, call heardCall, most time.Duration) {
	t.Helper()
	if got := time.Duration(call.GetCheck().GetWaitMs()) * time.Millisecond; got > most || got < most-storetest.Patience {
		t.Errorf("asked to wait %s, want nearly %s", got, most)
	}
}

func TestAWaitLastsUntilTheSoonerOfItsBounds(t *testing.T) {
	p, c := newPuppet(t)
	for _, step := range []struct{ deadline, wait, want time.Duration }{
		{time.Hour, client.Never, time.Hour}, {time.Hour, time.Minute, time.Minute}, {7 * day, client.Never, day}, {time.Hour, -time.Hour, 0},
	} {
		errs := inBackground(func() error { return errorOf(c.CheckWithin(within(t, step.deadline), step.wait, perMinute)) })
		call := p.next()
		wantWait(t, call, step.want)
		call.allow()
		p.wantSuccess(errs)
	}
}

func TestAWaitBeyondOneAskAsksAgainIfItCanFit(t *testing.T) {
	p, c := newPuppet(t)
	errs := waitInBackground(within(t, 7*day), c, perMinute)
	p.next().deny(2 * day)
	p.next().deny(8 * day)
	if limited, ok := errors.AsType[*client.RateLimitError](storetest.Receive(t, "the denial", errs)); !ok || limited.RetryAfter != 8*day {
		t.Errorf("got %v", limited)
	}
}

func TestACancelledWaitGivesBackALateCharge(t *testing.T) {
	p, c := newPuppet(t)
	for _, allowed := range []bool{true, false} {
		ctx, cancel := context.WithCancel(t.Context())
		errs := waitInBackground(ctx, c, perMinute, another)
		ask := p.next()
		cancel()
		if err := storetest.Receive(t, "WaitAll to return", errs); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		if call := p.next(); call.GetCancel() == nil || call.Id != ask.Id {
			t.Fatalf("got %v, want a cancel of call %d", call.Call, ask.Id)
		}
		ask.answer(&pb.Reply{Response: &pb.Reply_CheckAll{CheckAll: &pb.CheckAllResponse{
			Allowed: allowed, Results: []*pb.CheckResponse{{Allowed: true, Charge: "for k"}, {Allowed: allowed, Charge: "for another"}},
		}}})
		for i := 0; allowed && i < 2; i++ {
			settle := p.next().GetSettle()
			if check := settle.GetCheck(); settle.GetCharge() != "for "+check.GetKey() || check.Cost == nil || *check.Cost != 0 {
				t.Errorf("got %v, want the charge given back", settle)
			}
		}
		p.wantQuiet(c)
	}
}

func TestAWaitMovesToTheNextSidecarWithTheTimeLeft(t *testing.T) {
	p, c := newPuppet(t)
	errs := waitInBackground(within(t, time.Hour), c, perMinute)
	first := p.next()
	first.sayGoodbye()
	second := p.next()
	if wantWait(t, second, time.Hour); second.GetCheck().GetWaitMs() >= first.GetCheck().GetWaitMs() {
		t.Errorf("asked %v, then %v", first.Call, second.Call)
	}
	second.allow()
	p.wantSuccess(errs)
}

func TestAFrozenSidecarDoesNotHoldAWaiterPastItsWait(t *testing.T) {
	p, _ := newPuppet(t)
	c := newClient(t, client.WithAddr(p.addr.String()), client.WithTimeout(time.Second))
	errs := inBackground(func() error { return errorOf(c.CheckWithin(t.Context(), time.Millisecond, perMinute)) })
	p.next()
	storetest.WantFault(t, storetest.Receive(t, "the waiter", errs), fault.Unavailable, "did not answer")
	if call := p.next(); call.GetCancel() == nil {
		t.Errorf("got %v, want a cancel", call.Call)
	}
}

func TestCloseEndsAWait(t *testing.T) {
	for _, betweenAsks := range []bool{false, true} {
		p, c := newPuppet(t)
		errs := waitInBackground(t.Context(), c, perMinute)
		if ask := p.next(); betweenAsks {
			ask.deny(2 * day)
		}
		_ = c.Close()
		if err := storetest.Receive(t, "the waiter", errs); !errors.Is(err, client.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOnlyAPeekIsSentAgainAfterASidecarDied(t *testing.T) {
	for name, call := range rateCalls {
		t.Run(name, func(t *testing.T) {
			p, c := newPuppet(t)
			errs := inBackground(func() error { return call(t.Context(), c, perMinute) })
			p.next()
			p.server.Stop()
			p.start()
			if name == "Peek" {
				p.next().allow()
				p.wantSuccess(errs)
				return
			}
			storetest.WantFault(t, storetest.Receive(t, "the failure", errs), fault.Unavailable, "went away")
			p.wantQuiet(c)
		})
	}
}
