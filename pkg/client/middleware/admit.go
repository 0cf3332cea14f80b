package middleware

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

// ErrNoKey refuses a request that has no rate, or a rate with no key. Letting it
// pass would give everyone a way round the limit.
var ErrNoKey = errors.New("the request has no key to limit it by")

// admitter is what the rate limiters share.
type admitter struct {
	client   *client.Client
	wait     time.Duration
	failOpen bool
	onError  func(context.Context, error)
}

// admit allows a request with no Results if it failed open. It returns the rates as they were sent.
func (a admitter) admit(ctx context.Context, rates []client.Rate) ([]client.Rate, client.Verdict, error) {
	if len(rates) == 0 || slices.ContainsFunc(rates, func(r client.Rate) bool { return r.Key == "" }) {
		return nil, client.Verdict{}, ErrNoKey
	}
	rates = slices.Clone(rates)
	for i := range rates {
		rates[i].Key = fitted(rates[i].Key)
	}
	verdict, err := a.client.CheckWithin(ctx, a.wait, rates...)
	// A caller must not get past the limit by hanging up.
	if err == nil || ctx.Err() != nil {
		return rates, verdict, err
	}
	if a.onError != nil {
		a.onError(ctx, err)
	} else {
		logSparingly(ctx, err)
	}
	// A flood must not switch the limit off, and nor must a mistake.
	if a.failOpen && errors.Is(err, client.ErrUnavailable) {
		return nil, client.Verdict{Allowed: true}, nil
	}
	return nil, verdict, err
}

// isPassing tells the failures that are worth another try.
func isPassing(err error) bool {
	return errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOverloaded) ||
		errors.Is(err, client.ErrClosed) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

var lastLoggedSecond atomic.Int64

// logSparingly keeps an outage from writing a line for each request.
func logSparingly(ctx context.Context, err error) {
	if now := time.Now().Unix(); lastLoggedSecond.Swap(now) != now {
		slog.ErrorContext(ctx, "sluice: a rate limit could not be checked", "error", err)
	}
}

func mustBeComplete(name string, c *client.Client, hasRate, hasRates bool) {
	if c == nil || hasRate == hasRates {
		panic("middleware." + name + " needs a Client, and either Rate or Rates")
	}
}
