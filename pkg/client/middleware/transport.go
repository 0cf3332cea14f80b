package middleware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

// Transport is an http.RoundTripper that waits its turn before it calls out. Its
// fields mean the same as RateLimit's.
//
//	provider := &http.Client{Transport: middleware.Transport{Client: c, Rate: estimate}}
//
// A request that can't fit before its deadline fails with client.ErrRateLimited, and
// is not sent. One that is sent stays charged even if it fails, as it may have arrived.
type Transport struct {
	Client *client.Client
	Rate   func(*http.Request) client.Rate
	Rates  func(*http.Request) []client.Rate
	// MaxWait gives up sooner than the request's context does.
	MaxWait  time.Duration
	FailOpen bool
	OnError  func(context.Context, error)
	// Base makes the calls. The default is http.DefaultTransport.
	Base http.RoundTripper
}

// receipt is what a request was charged. It has no rates if it failed open.
type receipt struct {
	client  *client.Client
	rates   []client.Rate
	results []client.Decision
}

type receiptKey struct{}

// RoundTrip panics without a Client and one of Rate and Rates.
func (t Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	mustBeComplete("Transport", t.Client, t.Rate != nil, t.Rates != nil)
	a := admitter{t.Client, cmp.Or(t.MaxWait, client.Never), t.FailOpen, t.OnError}
	rates, verdict, err := a.admit(r.Context(), ratesOf(r, t.Rate, t.Rates))
	if !verdict.Allowed {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		if err == nil {
			err = &client.RateLimitError{RetryAfter: verdict.RetryAfter}
		}
		return nil, err
	}
	r = r.WithContext(context.WithValue(r.Context(), receiptKey{}, receipt{t.Client, rates, verdict.Results}))
	response, err := t.base().RoundTrip(r)
	if response != nil {
		response.Request = r
	}
	return response, err
}

func (t Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

// CloseIdleConnections passes http.Client's on to Base.
func (t Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base()}).CloseIdleConnections()
}

// Settle corrects what a Transport charged for a response to its real costs, given
// in the order of the rates. Rates beyond the costs are left as they are. It reports
// whether all were settled, as client.Client's Settle does. After a redirect, only
// the last request is settled.
func Settle(ctx context.Context, response *http.Response, costs ...int64) (bool, error) {
	var paid receipt
	if response != nil && response.Request != nil {
		paid, _ = response.Request.Context().Value(receiptKey{}).(receipt)
	}
	switch {
	case paid.client == nil:
		return false, errors.New("middleware.Settle: the response did not come through a middleware.Transport")
	case len(paid.rates) == 0:
		return false, nil
	case len(costs) == 0 || len(costs) > len(paid.rates):
		return false, fmt.Errorf("middleware.Settle: got %d costs: give 1 to %d, one for each rate", len(costs), len(paid.rates))
	}
	var failures error
	all := true
	for i, cost := range costs {
		settled, err := paid.client.Settle(ctx, paid.rates[i], paid.results[i].Charge, cost)
		all, failures = all && settled, errors.Join(failures, err)
	}
	return all, failures
}
