package client_test

import (
	"context"
	"time"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
)

func (c heardCall) decide(d *pb.CheckResponse) {
	c.answer(&pb.Reply{Response: &pb.Reply_Check{Check: d}})
}

func (c heardCall) allow() { c.decide(&pb.CheckResponse{Allowed: true, Charge: "charge"}) }

func (c heardCall) deny(retryAfter time.Duration) {
	c.decide(&pb.CheckResponse{RetryAfterMs: retryAfter.Milliseconds()})
}

func (c heardCall) fail(code string) {
	c.answer(&pb.Reply{Response: &pb.Reply_Error{Error: &pb.Error{Code: code}}})
}

func (c heardCall) sayGoodbye() { _ = c.stream.Send(&pb.SessionResponse{Goodbye: true}) }

// wantQuiet fails if a call comes ahead of one that is made now.
func (p *puppet) wantQuiet(c *client.Client) {
	p.t.Helper()
	probed := inBackground(func() error { return errorOf(c.Peek(p.t.Context(), client.Rate{Key: "probe"})) })
	call := p.next()
	if call.GetPeek().GetKey() != "probe" {
		p.t.Fatalf("got %v, want no call", call.Call)
	}
	call.allow()
	p.wantSuccess(probed)
}

func (p *puppet) wantSuccess(errs <-chan error) {
	p.t.Helper()
	if err := storetest.Receive(p.t, "the call to return", errs); err != nil {
		p.t.Fatal(err)
	}
}

func inBackground(call func() error) <-chan error {
	errs := make(chan error, 1)
	go func() { errs <- call() }()
	return errs
}

func errorOf[T any](_ T, err error) error { return err }

// rateCalls has each call that is about a rate and waits for its reply.
var rateCalls = map[string]func(context.Context, *client.Client, client.Rate) error{
	"Check":  func(ctx context.Context, c *client.Client, r client.Rate) error { return errorOf(c.Check(ctx, r)) },
	"Peek":   func(ctx context.Context, c *client.Client, r client.Rate) error { return errorOf(c.Peek(ctx, r)) },
	"Record": func(ctx context.Context, c *client.Client, r client.Rate) error { return errorOf(c.Record(ctx, r)) },
	"Reset":  func(ctx context.Context, c *client.Client, r client.Rate) error { return c.Reset(ctx, r) },
	"Wait":   func(ctx context.Context, c *client.Client, r client.Rate) error { return errorOf(c.Wait(ctx, r)) },
	"Settle": func(ctx context.Context, c *client.Client, r client.Rate) error {
		return errorOf(c.Settle(ctx, r, "charge", 1))
	},
	"CheckAll": func(ctx context.Context, c *client.Client, r client.Rate) error {
		return errorOf(c.CheckAll(ctx, another, r))
	},
	"WaitAll": func(ctx context.Context, c *client.Client, r client.Rate) error {
		return errorOf(c.WaitAll(ctx, another, r))
	},
}

var another = client.Rate{Key: "another", Limit: 100, Window: time.Minute}
