package client_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/netaddr"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/fault"
)

// puppet is a sidecar that a test plays by hand, to fail at exact moments.
type puppet struct {
	pb.UnimplementedSluiceServer
	t      *testing.T
	addr   netaddr.Addr
	server *grpc.Server
	calls  chan heardCall
}

type heardCall struct {
	*pb.Call
	stream pb.Sluice_SessionServer
}

func newPuppet(t *testing.T) (*puppet, *client.Client) {
	p := &puppet{t: t, addr: must(netaddr.Parse(newSocket(t))), calls: make(chan heardCall, 64)}
	p.start()
	return p, newClient(t, client.WithAddr(p.addr.String()), client.WithTimeout(storetest.Patience))
}

func (p *puppet) start() {
	server, listener := grpc.NewServer(), must(p.addr.Listen())
	pb.RegisterSluiceServer(server, p)
	go func() { _ = server.Serve(listener) }()
	p.server = server
	p.t.Cleanup(server.Stop)
}

func (p *puppet) Session(stream pb.Sluice_SessionServer) error {
	for err := stream.SendHeader(nil); err == nil; {
		var request *pb.SessionRequest
		request, err = stream.Recv()
		for _, call := range request.GetCalls() {
			p.calls <- heardCall{call, stream}
		}
	}
	return nil
}

func (p *puppet) next() heardCall {
	p.t.Helper()
	return storetest.Receive(p.t, "a call", p.calls)
}

func (c heardCall) answer(reply *pb.Reply) {
	reply.Id = c.Id
	_ = c.stream.Send(&pb.SessionResponse{Replies: []*pb.Reply{reply}})
}

func (c heardCall) grant(validFor time.Duration) {
	c.answer(&pb.Reply{Response: &pb.Reply_Acquire{Acquire: &pb.AcquireResponse{Lease: "lease", Token: 1, ValidForMs: validFor.Milliseconds()}}})
}

// answerRelease lets the client close without waiting for its timeout.
func (p *puppet) answerRelease(lease *client.Lease) {
	go func() { _ = lease.Release(p.t.Context()) }()
	call := p.next()
	for call.GetRelease() == nil {
		call = p.next()
	}
	call.answer(&pb.Reply{Response: &pb.Reply_Release{Release: &pb.ReleaseResponse{Released: true}}})
}

func TestACheckThatASidecarDiedWithIsNotSentAgain(t *testing.T) {
	p, c := newPuppet(t)
	failures := make(chan error, 1)
	go func() {
		_, err := c.Check(t.Context(), perMinute)
		failures <- err
	}()
	p.next()
	p.server.Stop()
	p.start()
	select {
	case err := <-failures:
		storetest.WantFault(t, err, fault.Unavailable, "went away")
	case call := <-p.calls:
		t.Fatalf("it came again: %v", call.Call)
	}
}

func TestAnAskThatASidecarDiedWithIsResumedOrAbandoned(t *testing.T) {
	p, c := newPuppet(t)
	ctx, cancel := context.WithCancel(t.Context())
	leases := lockInBackground(ctx, c, "n")
	first := p.next().GetAcquire().GetResume()
	p.server.Stop()
	p.start()
	if second := p.next().GetAcquire().GetResume(); !bytes.Equal(second.Id, first.Id) || second.Ask <= first.Ask {
		t.Fatalf("asked %v, then %v", first, second)
	}

	p.server.Stop()
	cancel()
	storetest.Receive(t, "Lock to return", leases)
	p.start()
	if abandoned := p.next().GetAbandon().GetResume(); !bytes.Equal(abandoned.GetId(), first.Id) || abandoned.GetAsk() < 2 {
		t.Errorf("abandoned %v", abandoned)
	}
}

func TestAGrantThatWasSpentOnItsWayIsAskedForAgain(t *testing.T) {
	p, c := newPuppet(t)
	leases := lockInBackground(t.Context(), c, "n")
	p.next().grant(0)
	again := p.next()
	if again.GetAcquire() == nil {
		t.Fatalf("got %v, want a second ask", again.Call)
	}
	again.grant(time.Hour)
	p.answerRelease(storetest.Receive(t, "the lease", leases))
}

func TestARenewalCountsFromWhenItWasSent(t *testing.T) {
	t.Parallel()
	p, c := newPuppet(t)
	leases := lockInBackground(t.Context(), c, "n")
	p.next().grant(brief)
	lease := storetest.Receive(t, "the lease", leases)
	renewal := p.next()
	sentBy := time.Now()
	// These waits are the subject: a slow reply, and then the end of what it promised.
	time.Sleep(brief / 4)
	renewal.answer(&pb.Reply{Response: &pb.Reply_Extend{Extend: &pb.ExtendResponse{ValidForMs: brief.Milliseconds()}}})
	time.Sleep(time.Until(sentBy.Add(brief)))
	if cause := context.Cause(lease.Context()); !errors.Is(cause, client.ErrLeaseLost) {
		t.Errorf("after its validity, the lease's cause is %v", cause)
	}
	p.answerRelease(lease)
}

func TestNewsOfABreakBringsTheRenewalForward(t *testing.T) {
	p, c := newPuppet(t)
	leases := lockInBackground(t.Context(), c, "n")
	ask := p.next()
	ask.grant(time.Hour)
	lease := storetest.Receive(t, "the lease", leases)
	ask.tellBroken("n")
	p.nextRenewal()
	p.answerRelease(lease)
}

func (c heardCall) tellBroken(name string) {
	_ = c.stream.Send(&pb.SessionResponse{Replies: []*pb.Reply{{Response: &pb.Reply_Broken{Broken: name}}}})
}

// nextRenewal wants one well before the regular renewal, which is 10 s after a grant.
func (p *puppet) nextRenewal() heardCall {
	p.t.Helper()
	began, call := time.Now(), p.next()
	if call.GetExtend() == nil || time.Since(began) >= 8*time.Second {
		p.t.Errorf("got %v after %s, want a renewal at once", call.Call, time.Since(began))
	}
	return call
}

func TestNewsOfABreakCanOvertakeTheGrant(t *testing.T) {
	p, c := newPuppet(t)
	leases := lockInBackground(t.Context(), c, "n")
	ask := p.next()
	ask.tellBroken("n")
	ask.grant(time.Hour)
	p.nextRenewal()
	p.answerRelease(storetest.Receive(t, "the lease", leases))
}

func TestAnOlderRenewalDoesNotSettleNewsOfABreak(t *testing.T) {
	p, c := newPuppet(t)
	leases := lockInBackground(t.Context(), c, "n")
	ask := p.next()
	ask.grant(time.Hour)
	lease := storetest.Receive(t, "the lease", leases)
	ask.tellBroken("") // any name
	older := p.nextRenewal()
	ask.tellBroken("n")
	p.nextRenewal()
	older.answer(&pb.Reply{Response: &pb.Reply_Extend{Extend: &pb.ExtendResponse{ValidForMs: time.Hour.Milliseconds()}}})
	p.nextRenewal()
	p.answerRelease(lease)
}

func TestWhatIsLeftOfALostLeaseStaysWithTheClient(t *testing.T) {
	p, c := newPuppet(t)
	leases := make(chan *client.Lease, 1)
	go func() { leases <- must(c.LockAll(t.Context(), []string{"a", "b"})) }()
	ask := p.next()
	ask.grant(time.Hour)
	lease := storetest.Receive(t, "the lease", leases)
	ask.tellBroken("a")
	p.nextRenewal().answer(&pb.Reply{Response: &pb.Reply_Error{Error: &pb.Error{Code: string(fault.LeaseLost)}}})
	storetest.Receive(t, "the loss", lease.Context().Done())
	if held := c.Leases(); len(held) > 0 {
		t.Errorf("it still holds %v", held)
	}

	p.server.Stop()
	p.start()
	p.nextRenewal()
	go func() { _ = c.Close() }()
	release := p.next()
	if release.GetRelease() == nil {
		t.Fatalf("got %v, want a release", release.Call)
	}
	release.answer(&pb.Reply{Response: &pb.Reply_Release{Release: &pb.ReleaseResponse{}}})
}

func TestCallsFailFastOnceTheSidecarHasLongBeenAway(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	c := newClient(t, client.WithAddr(newSocket(t)), client.WithTimeout(timeout))
	check := func() error { return errorOf(c.Check(t.Context(), perMinute)) }
	for i, call := range []func() error{
		check, check,
		func() error { return errorOf(c.Wait(t.Context(), perMinute)) },
		func() error { return errorOf(c.TryLock(t.Context(), "n")) },
	} {
		began := time.Now()
		storetest.WantFault(t, call(), fault.Unavailable, "no Sluice sidecar")
		if took := time.Since(began); (took >= timeout) != (i == 0) {
			t.Errorf("call %d took %s", i, took)
		}
	}
}
