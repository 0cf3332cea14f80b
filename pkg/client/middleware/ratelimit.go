package middleware

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/rateheader"
	"github.com/sluice/sluice/pkg/client"
)

// RateLimit lets through the requests that fit, and answers the others with 429.
// Both get the RateLimit headers.
//
//	addr := middleware.ClientAddr()
//	limit := middleware.RateLimit{Client: c, Rate: func(r *http.Request) client.Rate {
//		return client.Rate{Key: addr(r), Policy: "api"}
//	}}
//	mux.Handle("/", limit.Wrap(api))
type RateLimit struct {
	Client *client.Client
	// Rate says what a request is charged. An empty key is refused with ErrNoKey,
	// and one that is too long or is not UTF-8 is hashed.
	Rate func(*http.Request) client.Rate
	// Rates, in place of Rate, gives several that are charged all or none.
	Rates func(*http.Request) []client.Rate
	// Wait holds a request for up to this long, if it will fit by then.
	Wait time.Duration
	// FailOpen lets requests pass uncounted after client.ErrUnavailable, and after
	// no other error.
	FailOpen bool
	// OnError is told of each check that failed. The default logs one a second with slog.
	OnError func(context.Context, error)
	// Deny answers a request that doesn't fit, once the headers are set. The default sends 429.
	Deny func(http.ResponseWriter, *http.Request, client.Verdict)
	// Refuse answers a request that got no decision. The default sends 503 in an
	// outage, 400 for ErrNoKey, and 500 for a mistake such as an unknown policy.
	Refuse func(http.ResponseWriter, *http.Request, error)
}

// Wrap returns next behind the limit. It panics without a Client and one of Rate and Rates.
func (l RateLimit) Wrap(next http.Handler) http.Handler {
	mustBeComplete("RateLimit", l.Client, l.Rate != nil, l.Rates != nil)
	if l.Deny == nil {
		l.Deny = deny
	}
	if l.Refuse == nil {
		l.Refuse = refuseUnchecked
	}
	a := admitter{l.Client, l.Wait, l.FailOpen, l.OnError}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rates, verdict, err := a.admit(r.Context(), ratesOf(r, l.Rate, l.Rates))
		if err != nil {
			l.Refuse(w, r, err)
			return
		}
		rateheader.Set(w.Header(), quotasOf(rates, verdict)...)
		if verdict.Allowed {
			next.ServeHTTP(w, r)
		} else {
			l.Deny(w, r, verdict)
		}
	})
}

func ratesOf(r *http.Request, one func(*http.Request) client.Rate, several func(*http.Request) []client.Rate) []client.Rate {
	if one != nil {
		return []client.Rate{one(r)}
	}
	return several(r)
}

func quotasOf(rates []client.Rate, verdict client.Verdict) (quotas []rateheader.Quota) {
	for i, d := range verdict.Results {
		// A caller that obeys the headers would enforce a shadow policy on itself.
		if d.Unlimited || d.Shadow {
			continue
		}
		tiers := d.Tiers
		if len(tiers) == 0 {
			tiers = []client.Tier{{Limit: d.Limit, Window: d.Window, Remaining: d.Remaining, Reset: d.Reset, RetryAfter: d.RetryAfter}}
		}
		for _, t := range tiers {
			quotas = append(quotas, rateheader.Quota{
				Policy: rates[i].Policy, Tiered: len(tiers) > 1,
				Limit: t.Limit, Window: t.Window, Remaining: t.Remaining, Reset: t.Reset, RetryAfter: t.RetryAfter,
			})
		}
	}
	return quotas
}

func deny(w http.ResponseWriter, _ *http.Request, _ client.Verdict) {
	http.Error(w, "too many requests", http.StatusTooManyRequests)
}

func refuseUnchecked(w http.ResponseWriter, _ *http.Request, err error) {
	switch {
	case errors.Is(err, ErrNoKey):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case isPassing(err):
		http.Error(w, "the rate limit could not be checked: try again", http.StatusServiceUnavailable)
	default:
		http.Error(w, "the rate limit is misconfigured", http.StatusInternalServerError)
	}
}
