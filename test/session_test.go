package test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"testing"

	pb "github.com/sluice/sluice/api/sluice/v1"
)

func acquireCall(id uint64, request *pb.AcquireRequest) *pb.Call {
	request.TtlMs = new(hourMillis)
	return &pb.Call{Id: id, Request: &pb.Call_Acquire{Acquire: request}}
}

func (s *rawSession) nextGrant(t *testing.T, id uint64) *pb.AcquireResponse {
	t.Helper()
	reply := s.next(t, id)
	if reply.GetAcquire() == nil {
		t.Fatalf("got %v, want a grant", reply)
	}
	return reply.GetAcquire()
}

func TestSessionAnswersEachCallOfABatch(t *testing.T) {
	t.Parallel()
	session := openSession(patient(t), t, fleetOn(t, "single").start(t).dial(t))
	const checks, limit, invalidID, unknownID = 300, 200, 1001, 1002
	calls := []*pb.Call{{Id: invalidID, Request: &pb.Call_Check{Check: &pb.CheckRequest{}}}, {Id: unknownID}}
	for id := range uint64(checks) {
		calls = append(calls, &pb.Call{Id: id, Request: &pb.Call_Check{Check: &pb.CheckRequest{Key: "k", Limit: new(int64(limit)), WindowMs: hourMillis}}})
	}
	session.send(t, calls...)
	// Calls that were sent are answered even after the caller has finished sending.
	must(t, session.CloseSend())

	wantEqual(t, "the bad call's code", session.next(t, invalidID).GetError().GetCode(), "invalid_request")
	wantEqual(t, "the unknown call's code", session.next(t, unknownID).GetError().GetCode(), "unsupported")
	for id := range uint64(checks) {
		if reply := session.next(t, id); reply.GetCheck().GetAllowed() != (id < limit) || reply.GetCheck().GetUsed() != int64(min(id+1, limit)) {
			t.Fatalf("got %v, want the checks decided in order", reply)
		}
	}
}

func TestSessionLocks(t *testing.T) {
	t.Parallel()
	session := openSession(patient(t), t, fleetOn(t, "single").start(t).dial(t))
	session.send(t, acquireCall(1, &pb.AcquireRequest{Name: "job"}))
	first := session.nextGrant(t, 1)

	session.send(t, acquireCall(2, &pb.AcquireRequest{Name: "job", WaitMs: hourMillis}))
	earlier := session.next(t, 2).GetQueued().GetTicket()
	session.send(t, acquireCall(3, &pb.AcquireRequest{Name: "job", WaitMs: hourMillis}))
	if later := session.next(t, 3).GetQueued().GetTicket(); earlier == 0 || later <= earlier {
		t.Fatalf("the tickets are %d and %d, want them to rise", earlier, later)
	}

	// Waiters hold up none of the calls behind them.
	session.send(t,
		acquireCall(4, &pb.AcquireRequest{Name: "job"}),
		&pb.Call{Id: 5, Request: &pb.Call_Inspect{Inspect: &pb.InspectRequest{Name: "job"}}},
		&pb.Call{Id: 6, Request: &pb.Call_Extend{Extend: &pb.ExtendRequest{Lease: first.Lease}}},
	)
	if refusal := session.next(t, 4).GetError(); refusal.GetCode() != "lock_held" || len(refusal.GetHolders()) != 1 {
		t.Errorf("got %v, want lock_held with the holder", refusal)
	}
	wantEqual(t, "waiters", session.next(t, 5).GetInspect().GetWaiters(), 2)
	wantEqual(t, "extended", session.next(t, 6).GetExtend().GetValidForMs() > 0, true)

	session.send(t, &pb.Call{Id: 2, Request: &pb.Call_Cancel{Cancel: &pb.Empty{}}})
	wantEqual(t, "the cancelled call's code", session.next(t, 2).GetError().GetCode(), "unavailable")
	session.send(t, &pb.Call{Id: 7, Request: &pb.Call_Release{Release: &pb.ReleaseRequest{Lease: first.Lease}}})
	wantEqual(t, "released", session.next(t, 7).GetRelease().GetReleased(), true)
	wantEqual(t, "the next token is larger", session.nextGrant(t, 3).Token > first.Token, true)
}

func TestSessionResumesAndAbandonsAnAcquire(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	session := openSession(patient(t), t, s.dial(t))
	id := []byte(rand.Text()[:16])
	ask := func(number uint32) *pb.AcquireRequest {
		return &pb.AcquireRequest{Name: "job", Resume: &pb.Resume{Id: id, Ask: number}}
	}
	session.send(t, acquireCall(1, ask(1)))
	first := session.nextGrant(t, 1)
	session.send(t, acquireCall(2, ask(2)))
	wantEqual(t, "the second ask's token", session.nextGrant(t, 2).Token, first.Token)

	session.send(t, &pb.Call{Id: 3, Request: &pb.Call_Abandon{Abandon: ask(2)}})
	wantEqual(t, "abandoned", session.next(t, 3).GetAbandon() != nil, true)
	s.awaitFree(t, "job")
}

func TestOnlyHangingUpReleasesASessionsLeases(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	conn := s.dial(t)
	_, err := pb.NewSluiceClient(conn).Acquire(patient(t), &pb.AcquireRequest{Name: "unary", TtlMs: new(hourMillis)})
	must(t, err)
	ctx, endStream := context.WithCancel(patient(t))
	defer endStream()
	session := openSession(ctx, t, conn)
	session.send(t, acquireCall(1, &pb.AcquireRequest{Name: "streamed"}))
	g := session.nextGrant(t, 1)
	session.send(t, acquireCall(2, &pb.AcquireRequest{Name: "streamed", WaitMs: hourMillis}))
	s.awaitWaiters(t, "streamed", 1)

	endStream()
	s.awaitWaiters(t, "streamed", 0)
	wantEqual(t, "the holder after the stream's end", s.soleHolder(t, "streamed").Token, g.Token)

	must(t, conn.Close())
	s.awaitFree(t, "streamed")
	s.soleHolder(t, "unary")
}

func TestAnOldConnectionsEndFreesNothingThatAnotherPickedUp(t *testing.T) {
	t.Parallel()
	f := fleetOn(t, "single")
	first, second := f.start(t), f.start(t)
	oldConn, newConn := first.dial(t), second.dial(t)
	old, fresh := openSession(patient(t), t, oldConn), openSession(patient(t), t, newConn)
	old.send(t, acquireCall(1, &pb.AcquireRequest{Name: "moved"}), acquireCall(2, &pb.AcquireRequest{Name: "left"}))
	extend := &pb.Call{Id: 3, Request: &pb.Call_Extend{Extend: &pb.ExtendRequest{Lease: old.nextGrant(t, 1).Lease}}}
	old.nextGrant(t, 2)
	for _, session := range []*rawSession{fresh, old} {
		session.send(t, extend)
		wantEqual(t, "extended", session.next(t, 3).GetExtend().GetValidForMs() > 0, true)
	}

	must(t, oldConn.Close())
	second.awaitFree(t, "left")
	second.wantStillHeld(t, "moved")
	must(t, newConn.Close())
	second.awaitFree(t, "moved")
}

func TestHangingUpFreesWhatIsLeftOfALostLease(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	conn := s.dial(t)
	session := openSession(patient(t), t, conn)
	session.send(t, acquireCall(1, &pb.AcquireRequest{Names: []string{"a", "b"}}))
	g := session.nextGrant(t, 1)
	s.breakLock(t, "a")
	session.send(t, &pb.Call{Id: 2, Request: &pb.Call_Extend{Extend: &pb.ExtendRequest{Lease: g.Lease}}})
	wantEqual(t, "the renewal's code", session.next(t, 2).GetError().GetCode(), "lease_lost")
	must(t, conn.Close())
	s.awaitFree(t, "b")
}

func TestSessionEndsWithGoodbye(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	s.hold(t, "job")
	session := openSession(patient(t), t, s.dial(t))
	session.send(t, acquireCall(1, &pb.AcquireRequest{Name: "job", WaitMs: hourMillis}))
	wantEqual(t, "queued", session.next(t, 1).GetQueued() != nil, true)

	s.terminate(t)
	wantEqual(t, "the waiter's code", session.next(t, 1).GetError().GetCode(), "unavailable")
	last, err := session.Recv()
	must(t, err)
	wantEqual(t, "goodbye", last.Goodbye, true)
	if _, err := session.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("after goodbye: got %v, want the stream's end", err)
	}
}
