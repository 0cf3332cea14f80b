package test

import (
	"context"
	"testing"

	pb "github.com/sluice/sluice/api/sluice/v1"
)

func TestRateWaits(t *testing.T) {
	t.Parallel()
	eachRateTransport(t, "embedded", "policies: {}", func(t *testing.T, api rates) {
		t.Run("until there is room", func(t *testing.T) {
			brief := &pb.CheckRequest{Key: "brief", Limit: new(int64(1)), WindowMs: 50}
			api.fill(t, brief)
			api.want(t, checkCall(waiting(brief, hourMillis)), "allowed 1+0/1 charged")
			api.want(t, checkAllCall(hourMillis, brief), "allowed (allowed 1+0/1 charged)")
		})
		t.Run("not for what can't fit in time", func(t *testing.T) {
			one := perHour("full", 1)
			api.fill(t, one)
			api.want(t, checkCall(waiting(one, hourMillis/2)), "denied 1+0/1")
			api.want(t, checkAllCall(dayMillis, costing(one, 2)), "never (never 1+0/1)")
		})
		t.Run("and is not charged after hanging up", func(t *testing.T) {
			one := perHour("left", 1)
			giveBack := api.fill(t, one)
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			api.queue(ctx, t, checkCall(waiting(one, dayMillis)), one, 1)
			api.queue(ctx, t, checkAllCall(dayMillis, one), one, 2)
			last := api.queue(t.Context(), t, checkCall(waiting(one, dayMillis)), one, 3)
			hangUp()
			api.awaitWaiters(t, one, 1)
			api.want(t, giveBack, "settled true")
			wantEqual(t, "the reply", summaryOf(last.await(t, "the last waiter's turn")), "allowed 1+0/1 charged")
		})
	})
}

func TestRateWaiterIsWokenFromAnotherSidecar(t *testing.T) {
	t.Parallel()
	f := fleetOn(t, "single")
	s, other := f.start(t), ratesByHTTP(t, f.start(t))
	for name, connect := range rateTransports {
		t.Run(name, func(t *testing.T) {
			api, one := connect(t, s), perHour(name, 1)
			giveBack := other.fill(t, one)
			first := api.queue(t.Context(), t, checkCall(waiting(one, dayMillis)), one, 1)
			second := api.queue(t.Context(), t, checkAllCall(dayMillis, one), one, 2)
			other.want(t, giveBack, "settled true")
			wantEqual(t, "the reply", summaryOf(first.await(t, "the settle to wake the first")), "allowed 1+0/1 charged")
			other.want(t, resetCall(one), "reset")
			wantEqual(t, "the reply", summaryOf(second.await(t, "the reset to wake the second")), "allowed (allowed 1+0/1 charged)")
		})
	}
}

func TestSessionCancelsARateWait(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "embedded").start(t)
	api, session, one := ratesByHTTP(t, s), openSession(patient(t), t, s.dial(t)), perHour("k", 1)
	send := func(id uint64, call *pb.Call) { session.send(t, &pb.Call{Id: id, Request: call.Request}) }
	giveBack := api.fill(t, one)
	send(1, checkCall(waiting(one, dayMillis)))
	api.awaitWaiters(t, one, 1)
	send(2, checkAllCall(dayMillis, one))
	api.awaitWaiters(t, one, 2)
	send(3, checkCall(waiting(one, dayMillis)))
	api.awaitWaiters(t, one, 3)

	for _, id := range []uint64{1, 2} {
		send(id, &pb.Call{Request: &pb.Call_Cancel{Cancel: &pb.Empty{}}})
		wantEqual(t, "the cancelled call's reply", summaryOf(session.next(t, id)), "unavailable")
	}
	send(4, giveBack)
	wantEqual(t, "the reply behind a waiter", summaryOf(session.next(t, 4)), "settled true")
	wantEqual(t, "the last waiter's reply", summaryOf(session.next(t, 3)), "allowed 1+0/1 charged")
}

func TestDrainSendsRateWaitersAwayUncharged(t *testing.T) {
	t.Parallel()
	f, one := fleetOn(t, "single"), perHour("k", 1)
	s := f.start(t)
	ratesByHTTP(t, s).fill(t, one)
	waiters := map[string]*future[*pb.Reply]{}
	for name, connect := range rateTransports {
		waiters[name] = connect(t, s).queue(t.Context(), t, checkCall(waiting(one, dayMillis)), one, int64(len(waiters)+1))
	}

	s.terminate(t)
	for _, name := range []string{"HTTP", "unary"} {
		refusal := waiters[name].await(t, "the answer by "+name).GetError()
		wantEqual(t, "code", refusal.GetCode(), "unavailable")
		wantMention(t, refusal.GetMessage(), "stopping")
	}
	// A goodbye with no answer tells the client that it may ask again.
	wantEqual(t, "the stream's answer", waiters["Session"].await(t, "the goodbye").Response, nil)
	ratesByHTTP(t, f.start(t)).want(t, peekCall(one), "denied 1+0/1")
}
