package client

import (
	"context"
	"errors"
)

// leaseContext ends with its lease, and lets WithLock find the lease again.
type leaseContext struct {
	context.Context
	cancel context.CancelCauseFunc
	lease  *Lease
}

type leaseKey struct {
	client *Client
	name   string
}

func (c *leaseContext) Value(key any) any {
	if key, ok := key.(leaseKey); ok && key.client == c.lease.client && c.lease.has(key.name) {
		return c.lease
	}
	return c.Context.Value(key)
}

// Err is right even in the first instant after the process was paused.
func (c *leaseContext) Err() error {
	_ = c.lease.ended()
	return c.Context.Err()
}

// Context ends before the lease can have passed to anyone else. Its cause is
// ErrReleased, or matches ErrLeaseLost. It has the values of the context that
// acquired the lease.
func (l *Lease) Context() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.own == nil {
		l.own = l.adopt(l.derive(context.WithoutCancel(l.values)))
	}
	return l.own
}

func (l *Lease) derive(parent context.Context) *leaseContext {
	ctx, cancel := context.WithCancelCause(parent)
	return &leaseContext{ctx, cancel, l}
}

// adopt has the lease's end cancel ctx directly. context.AfterFunc would do it
// from another goroutine, perhaps after the lock had been released.
func (l *Lease) adopt(ctx *leaseContext) *leaseContext {
	if cause := l.endedBy(); cause != nil {
		ctx.cancel(cause)
	}
	if l.contexts == nil {
		l.contexts = map[*leaseContext]struct{}{}
	}
	l.contexts[ctx] = struct{}{}
	return ctx
}

func (l *Lease) ended() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.endedBy()
}

// Run runs work under the lease, and releases it when work returns or panics.
// work's context ends with ctx or with the lease. If the lease is lost meanwhile,
// Run reports ErrLeaseLost beside work's own error.
func (l *Lease) Run(ctx context.Context, work func(ctx context.Context, token int64) error) error {
	return l.runAndRelease(ctx, func(ctx context.Context, l *Lease) error { return work(ctx, l.Token()) })
}

func (l *Lease) runAndRelease(ctx context.Context, work func(context.Context, *Lease) error) (err error) {
	defer func() {
		// Any other failure to release leaves the work sound, and is mended in the background.
		if lost := l.Release(ctx); errors.Is(lost, ErrLeaseLost) {
			err = withLoss(err, lost)
		}
	}()
	return l.run(ctx, work)
}

// run calls work with a context that ends with parent or with the lease.
func (l *Lease) run(parent context.Context, work func(context.Context, *Lease) error) error {
	ctx := l.derive(parent)
	l.mu.Lock()
	l.adopt(ctx)
	l.mu.Unlock()
	defer func() {
		ctx.cancel(nil)
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.contexts, ctx)
	}()
	if cause := l.ended(); cause != nil {
		return cause
	}
	err := work(ctx, l)
	return withLoss(err, l.ended())
}

// withLoss adds the loss of the lease to the work's error, once.
func withLoss(err, loss error) error {
	if loss == nil || errors.Is(err, loss) {
		return err
	}
	return errors.Join(loss, err)
}

// leaseIn returns the lease on name that ctx was made from, unless it has ended.
func (c *Client) leaseIn(ctx context.Context, name string) *Lease {
	l, ok := ctx.Value(leaseKey{c, name}).(*Lease)
	if !ok || l.ended() != nil {
		return nil
	}
	return l
}
