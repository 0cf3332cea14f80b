package middleware_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/client/clienttest"
	"github.com/sluice/sluice/pkg/client/middleware"
)

// upstream counts the calls that reach it.
type upstream struct {
	*httptest.Server
	calls atomic.Int64
}

func newUpstream(t *testing.T) *upstream {
	u := &upstream{}
	u.Server = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { u.calls.Add(1) }))
	t.Cleanup(u.Close)
	return u
}

type body struct {
	io.Reader
	closed atomic.Bool
}

func (b *body) Close() error {
	b.closed.Store(true)
	return nil
}

// post settles the costs, if there are any.
func (u *upstream) post(t *testing.T, transport middleware.Transport, costs ...int64) (settled bool, err error) {
	sent := &body{Reader: strings.NewReader("prompt")}
	response, err := (&http.Client{Transport: transport}).Post(u.URL+"/k", "text/plain", sent)
	if err != nil {
		if !sent.closed.Load() {
			t.Error("the request's body was left open")
		}
		return false, err
	}
	defer response.Body.Close()
	if len(costs) == 0 {
		return false, nil
	}
	return middleware.Settle(t.Context(), response, costs...)
}

func TestTransportWaitsItsTurn(t *testing.T) {
	sluice, u := clienttest.New(t), newUpstream(t)
	transport := middleware.Transport{Client: sluice.Client, Rate: oneAMinute}
	must(u.post(t, transport))

	_, err := u.post(t, middleware.Transport{Client: sluice.Client, Rate: oneAMinute, MaxWait: time.Second})
	if limited, ok := errors.AsType[*client.RateLimitError](err); !ok || limited.RetryAfter != time.Minute || u.calls.Load() != 1 {
		t.Errorf("got %v after %d calls", err, u.calls.Load())
	}

	errs := make(chan error, 1)
	go func() {
		_, err := u.post(t, transport)
		errs <- err
	}()
	advanceUntil(t, sluice, errs)
	if err := <-errs; err != nil || u.calls.Load() != 2 {
		t.Errorf("got %v after %d calls", err, u.calls.Load())
	}
}

func TestTransportSettlesTheRealCost(t *testing.T) {
	sluice, u := clienttest.New(t), newUpstream(t)
	rates := []client.Rate{{Key: "tokens", Limit: 1000, Window: time.Minute, Cost: 300}, {Key: "calls", Limit: 10, Window: time.Minute}}
	transport := middleware.Transport{Client: sluice.Client, Rates: func(*http.Request) []client.Rate { return rates }}
	if !must(u.post(t, transport, 70)) {
		t.Error("not settled")
	}
	if tokens, calls := must(sluice.Peek(t.Context(), rates[0])), must(sluice.Peek(t.Context(), rates[1])); tokens.Used != 70 || calls.Used != 1 {
		t.Errorf("%d tokens and %d calls are used", tokens.Used, calls.Used)
	}
	if _, err := u.post(t, transport, 1, 2, 3); err == nil {
		t.Error("three costs were settled for two rates")
	}
	if _, err := middleware.Settle(t.Context(), &http.Response{}, 1); err == nil {
		t.Error("another transport's response was settled")
	}
}

func TestTransportInAnOutage(t *testing.T) {
	sluice, u := clienttest.New(t), newUpstream(t)
	sluice.SetUnavailable(true)
	transport := middleware.Transport{Client: sluice.Client, Rate: oneAMinute, OnError: quiet}
	if _, err := u.post(t, transport); !errors.Is(err, client.ErrUnavailable) || u.calls.Load() != 0 {
		t.Errorf("got %v after %d calls", err, u.calls.Load())
	}
	transport.FailOpen = true
	if must(u.post(t, transport, 5)) || u.calls.Load() != 1 {
		t.Errorf("want one call and nothing to settle, got %d calls", u.calls.Load())
	}
}
