package httpapi

import (
	"context"
	"io"
	"time"

	"github.com/sluice/sluice/internal/admission"
	"github.com/sluice/sluice/internal/httpserver"
	"github.com/sluice/sluice/pkg/ratelimit"
)

// smallBody is read whatever the load, so that large ones can't keep out a renewal.
const smallBody = 4 << 10

// meteredBody counts what has arrived, not what was announced: a sender that
// stalls holds little.
type meteredBody struct {
	io.ReadCloser
	gate         *admission.Gate
	read, weight int
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.read += n; b.read > smallBody {
		more := admission.Weight(0, n, 0)
		if err := b.gate.Enter(admission.Body, more); err != nil {
			return 0, err
		}
		b.weight += more
	}
	return n, err
}

func (b *meteredBody) leave() { b.gate.Leave(admission.Body, b.weight) }

// gatedLimiter weighs a call again, now that its wait and its checks are known.
type gatedLimiter struct{ *ratelimit.Limiter }

func (l gatedLimiter) Wait(ctx context.Context, c ratelimit.Check, patience time.Duration) (ratelimit.Decision, error) {
	if patience > 0 {
		if err := httpserver.CallOf(ctx).Move(admission.RateWait, admission.Goroutine, 1); err != nil {
			return ratelimit.Decision{}, err
		}
	}
	return l.Limiter.Wait(ctx, c, patience)
}

func (l gatedLimiter) CheckAll(ctx context.Context, checks []ratelimit.Check, patience time.Duration) (ratelimit.Verdict, error) {
	kind, least := admission.Rate, admission.Connection
	if patience > 0 {
		kind, least = admission.RateWait, admission.Goroutine
	}
	// A list that is too long is for the limiter to refuse.
	if err := httpserver.CallOf(ctx).Move(kind, least, min(len(checks), ratelimit.MaxChecks)); err != nil {
		return ratelimit.Verdict{}, err
	}
	return l.Limiter.CheckAll(ctx, checks, patience)
}

// linger moves a lock call that may last out of the way of brief ones.
func (b acquireBody) linger(ctx context.Context) error {
	return httpserver.CallOf(ctx).Move(admission.LockWait, admission.Goroutine, min(len(b.Names), ratelimit.MaxChecks))
}
