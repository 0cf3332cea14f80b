package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/text"
)

const (
	// waitPerAsk is well under the sidecar's limit. Lock asks again, with its ticket.
	waitPerAsk = 12 * time.Hour
	askPause   = 50 * time.Millisecond
)

// acquisition asks for one lock, as often as it takes, under one id.
type acquisition struct {
	client   *Client
	name     string
	settings lockSettings
	waits    bool
	id       [16]byte
	asks     uint32
	answers  chan answer
	// timeout is nil while only the context limits the wait.
	timeout <-chan time.Time
	// unclaimed is the last ask that may hold the lock without the caller knowing.
	unclaimed *pb.AcquireRequest

	mu     sync.Mutex
	ticket int64
	left   bool
}

func (c *Client) acquire(ctx context.Context, name string, waits bool, options []LockOption) (*Lease, error) {
	a := &acquisition{client: c, name: name, waits: waits, answers: make(chan answer, 1)}
	for _, option := range options {
		option(&a.settings)
	}
	if err := cmp.Or(text.Required("name", name), text.Optional("owner", a.settings.owner), ctx.Err()); err != nil {
		return nil, err
	}
	_, _ = rand.Read(a.id[:]) // never fails
	if _, hasDeadline := ctx.Deadline(); !waits || !hasDeadline && !c.link.wasEverUp.Load() {
		timer := time.NewTimer(c.timeout)
		defer timer.Stop()
		a.timeout = timer.C
	}
	for {
		lease, err := a.ask(ctx)
		if err != nil && a.unclaimed != nil {
			a.abandon(a.unclaimed)
		}
		if lease != nil || err != nil {
			return lease, err
		}
	}
}

// ask returns a lease or an error, or neither if it is worth asking again.
func (a *acquisition) ask(ctx context.Context) (*Lease, error) {
	c := a.client
	session, err := c.session(ctx, a.timeout)
	if err != nil {
		return nil, err
	}
	if a.waits {
		a.timeout = nil
	}
	request, sent := a.nextRequest(), time.Now()
	id, err := session.start(&pb.Call{Request: &pb.Call_Acquire{Acquire: request}}, func(got answer) { a.hear(request, got) })
	if errors.Is(err, errSessionOver) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	var got answer
	select {
	case got = <-a.answers:
	case <-ctx.Done():
		err = fmt.Errorf("waiting for lock %q: %w", a.name, ctx.Err())
	case <-a.timeout:
		err = c.timedOut()
	}
	if err != nil {
		session.cancel(id)
		a.leave(request)
		return nil, err
	}

	reply, err := c.read(got)
	switch {
	case got.reply == nil:
		a.unclaimed = request
		return nil, nil
	case err == nil:
		a.unclaimed = request
		return a.claim(ctx, sent, reply.GetAcquire())
	case a.waits && (errors.Is(err, ErrUnavailable) || errors.Is(err, ErrLockHeld)):
		time.Sleep(askPause)
		return nil, nil
	}
	return nil, err
}

func (a *acquisition) nextRequest() *pb.AcquireRequest {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asks++
	request := &pb.AcquireRequest{
		Name: a.name, TtlMs: a.settings.ttlMillis, Owner: a.settings.owner,
		Resume: &pb.Resume{Id: a.id[:], Ask: a.asks, Ticket: a.ticket},
	}
	if a.waits {
		request.WaitMs = waitPerAsk.Milliseconds()
	}
	return request
}

// claim passes over a grant that was mostly spent on its way. Asking again renews it.
func (a *acquisition) claim(ctx context.Context, sent time.Time, grant *pb.AcquireResponse) (*Lease, error) {
	from, validFor := sent.Add(duration.FromMillis(grant.GetWaitedMs())), duration.FromMillis(grant.GetValidForMs())
	if time.Since(from) > validFor*2/3 {
		return nil, nil
	}
	return a.client.newLease(ctx, a.name, grant, from, validFor)
}

func (a *acquisition) hear(request *pb.AcquireRequest, got answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case got.reply.GetQueued() != nil:
		a.ticket = got.reply.GetQueued().Ticket
	case a.left:
		a.undo(request, got)
	default:
		a.answers <- got
	}
}

// leave has the ask undone when its answer comes, or now if it has.
func (a *acquisition) leave(request *pb.AcquireRequest) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.left = true
	select {
	case got := <-a.answers:
		a.undo(request, got)
	default:
	}
}

// undo trusts a sidecar that answered with an error to have cleaned up.
func (a *acquisition) undo(request *pb.AcquireRequest, got answer) {
	if grant := got.reply.GetAcquire(); grant != nil {
		a.client.link.chore(releaseCall(grant.Lease))
	} else if got.reply == nil {
		a.abandon(request)
	}
}

func (a *acquisition) abandon(request *pb.AcquireRequest) {
	a.client.link.chore(&pb.Call{Request: &pb.Call_Abandon{Abandon: request}})
}
