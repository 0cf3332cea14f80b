package client_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/fault"
)

// record returns the call that a RecordAsync made.
func (p *puppet) record(c *client.Client) heardCall {
	p.t.Helper()
	if err := c.RecordAsync(p.t.Context(), perMinute); err != nil {
		p.t.Fatal(err)
	}
	call := p.next()
	if call.GetRecord() == nil {
		p.t.Fatalf("got %v, want a record", call.Call)
	}
	return call
}

// watched tells when a call has begun to wait.
type watched struct {
	context.Context
	waits chan struct{}
}

func watch(ctx context.Context) watched { return watched{ctx, make(chan struct{}, 64)} }

func (w watched) Done() <-chan struct{} {
	w.waits <- struct{}{}
	return w.Context.Done()
}

func TestALaterCallWaitsForItsKeysEarlierRecordsOnly(t *testing.T) {
	for name, call := range rateCalls {
		t.Run(name, func(t *testing.T) {
			p, c := newPuppet(t)
			first, second, ctx := p.record(c), p.record(c), watch(t.Context())
			errs := inBackground(func() error { return call(ctx, c, perMinute) })
			storetest.Receive(t, "the call to wait", ctx.waits)
			later := p.record(c)
			defer later.allow()
			second.allow()
			p.wantQuiet(c)
			p.wantQuiet(c)
			first.allow()
			p.next().allow()
			p.wantSuccess(errs)
		})
	}
}

func TestAFullBufferPushesBack(t *testing.T) {
	p, c := newPuppet(t)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	accepted := 0
	for accepted < 10_000 && c.RecordAsync(cancelled, perMinute) == nil {
		accepted++
	}
	if accepted != 4096 {
		t.Errorf("%d records were accepted", accepted)
	}
	ctx := watch(t.Context())
	blocked := inBackground(func() error { return c.RecordAsync(ctx, perMinute) })
	storetest.Receive(t, "RecordAsync to wait", ctx.waits)
	for range accepted + 1 {
		p.next().allow()
	}
	p.wantSuccess(blocked)
}

func TestCloseWaitsForRecordsAndReportsThoseLost(t *testing.T) {
	p, _ := newPuppet(t)
	lost := make(chan error, 1)
	c := newClient(t, client.WithAddr(p.addr.String()), client.WithTimeout(storetest.Patience), client.WithRecordErrorHandler(func(r client.Rate, err error) {
		if r != perMinute {
			t.Errorf("lost %+v", r)
		}
		lost <- err
	}))
	p.record(c).fail("unknown_policy")
	storetest.WantFault(t, storetest.Receive(t, "the handler", lost), fault.UnknownPolicy)

	kept, failed := p.record(c), p.record(c)
	closed := inBackground(c.Close)
	redistest.Eventually(t, "Close to begin", func() bool {
		err := c.RecordAsync(t.Context(), another)
		if err == nil {
			p.next().allow()
		}
		return errors.Is(err, client.ErrClosed)
	})
	kept.allow()
	failed.fail("unavailable")
	storetest.WantFault(t, storetest.Receive(t, "Close", closed), fault.Unavailable, "1 of the last records")
	storetest.WantFault(t, storetest.Receive(t, "the handler", lost), fault.Unavailable)
}

func TestALostRecordIsLoggedByDefault(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	c := newClient(t, client.WithAddr(newSocket(t)), client.WithTimeout(time.Millisecond))
	if err := c.RecordAsync(t.Context(), another); err != nil {
		t.Fatal(err)
	}
	if _ = c.Close(); !strings.Contains(log.String(), "key=another") {
		t.Errorf("logged %q", log.String())
	}
}
