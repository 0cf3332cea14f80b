package middleware_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/client/clienttest"
	"github.com/sluice/sluice/pkg/client/middleware"
)

func byPath(r *http.Request) string { return strings.TrimPrefix(r.URL.Path, "/") }

// gate is a handler that stays in each request until it is told to go on.
type gate struct {
	entered chan context.Context
	proceed chan struct{}
}

func newGate() gate { return gate{make(chan context.Context, 4), make(chan struct{})} }

func (g gate) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	g.entered <- r.Context()
	<-g.proceed
}

func send(ctx context.Context, handler http.Handler, target string) <-chan int {
	statuses := make(chan int, 1)
	go func() {
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, httptest.NewRequestWithContext(ctx, http.MethodPost, target, nil))
		statuses <- recorder.Code
	}()
	return statuses
}

func wantStatus(t *testing.T, statuses <-chan int, want int) {
	t.Helper()
	if got := storetest.Receive(t, "the response", statuses); got != want {
		t.Fatalf("got status %d, want %d", got, want)
	}
}

func TestOneRequestAtATimeAcrossInstances(t *testing.T) {
	sluice, g := clienttest.New(t), newGate()
	instance := func(options ...client.LockOption) http.Handler {
		return middleware.Lock{Client: sluice.NewClient(), Key: byPath, Options: options}.Wrap(g)
	}
	ctx, hangUp := context.WithCancel(t.Context())
	first := send(ctx, instance(), "/pay")
	firstToken := middleware.Token(storetest.Receive(t, "the first request", g.entered))
	// The handler is still at work, though its caller has gone.
	hangUp()
	wantStatus(t, send(t.Context(), instance(), "/pay"), http.StatusConflict)
	wantStatus(t, send(t.Context(), instance(client.MaxWait(10*time.Millisecond)), "/pay"), http.StatusConflict)

	patient := send(t.Context(), instance(client.MaxWait(time.Hour)), "/pay")
	redistest.Eventually(t, "the request to wait", func() bool {
		state, _ := sluice.Inspect(t.Context(), "pay")
		return state.Waiters == 1
	})
	close(g.proceed)
	wantStatus(t, first, http.StatusOK)
	wantStatus(t, patient, http.StatusOK)
	if token := middleware.Token(<-g.entered); firstToken == 0 || token <= firstToken {
		t.Errorf("token %d came after %d", token, firstToken)
	}
}

func TestAPanicReleasesTheLock(t *testing.T) {
	sluice := clienttest.New(t)
	handler := middleware.Lock{Client: sluice.Client, Key: byPath}.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer func() {
		if _, err := sluice.TryLock(t.Context(), "pay"); recover() == nil || err != nil {
			t.Errorf("the panic was swallowed, or the lock kept: %v", err)
		}
	}()
	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/pay", nil))
}

func TestALostLockEndsTheRequestsContext(t *testing.T) {
	sluice, g := clienttest.New(t), newGate()
	response := send(t.Context(), middleware.Lock{Client: sluice.Client, Key: byPath}.Wrap(g), "/pay")
	ctx := storetest.Receive(t, "the request", g.entered)
	if sluice.LoseLease("pay"); !errors.Is(context.Cause(ctx), client.ErrLeaseLost) {
		t.Errorf("the cause is %v", context.Cause(ctx))
	}
	close(g.proceed)
	wantStatus(t, response, http.StatusServiceUnavailable)
}

func TestAnAnswerStandsThoughTheLockIsLost(t *testing.T) {
	sluice := clienttest.New(t)
	for _, answer := range []func(http.ResponseWriter){
		func(w http.ResponseWriter) { w.WriteHeader(http.StatusOK) },
		func(w http.ResponseWriter) { _, _ = w.Write(nil) },
		func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
	} {
		lock := middleware.Lock{Client: sluice.Client, Key: byPath, Refuse: func(http.ResponseWriter, *http.Request, error) { t.Error("refused") }}
		wantStatus(t, send(t.Context(), lock.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			sluice.LoseLease("pay")
			answer(w)
		})), "/pay"), http.StatusOK)
	}
}

func TestAnOutageLetsNothingThrough(t *testing.T) {
	sluice, g := clienttest.New(t), newGate()
	close(g.proceed)
	sluice.SetUnavailable(true)
	lock := middleware.Lock{Client: sluice.Client, Key: byPath}
	wantStatus(t, send(t.Context(), lock.Wrap(g), "/pay"), http.StatusServiceUnavailable)
	lock.Refuse = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusTeapot) }
	wantStatus(t, send(t.Context(), lock.Wrap(g), "/pay"), http.StatusTeapot)
	if len(g.entered) > 0 {
		t.Error("the handler ran")
	}
	wantStatus(t, send(t.Context(), lock.Wrap(g), "/"), http.StatusOK) // it has no key
}

func TestLongAndBinaryKeysStillExclude(t *testing.T) {
	g := newGate()
	defer close(g.proceed)
	handler := middleware.Lock{Client: clienttest.New(t).Client, Key: byPath}.Wrap(g)
	for _, path := range []string{"/%ff", "/%fe", "/" + strings.Repeat("é", 5000) + "a", "/" + strings.Repeat("é", 5000) + "b"} {
		send(t.Context(), handler, path)
		storetest.Receive(t, "a request with a key of its own", g.entered)
		wantStatus(t, send(t.Context(), handler, path), http.StatusConflict)
	}
}

func TestRequestKey(t *testing.T) {
	key := func(method, target, user string) string {
		return middleware.RequestKey(func(*http.Request) string { return user })(httptest.NewRequest(method, target, nil))
	}
	if name := key("GET", "/?api_key=SECRET", "7"); strings.Contains(name, "SECRET") {
		t.Errorf("%q shows the query", name)
	}
	base := key("POST", "/pay?a=1&b=2&b=3", "7")
	if same := key("POST", "/p%61y?b=3&b=2&a=%31", "7"); same != base {
		t.Errorf("%q and %q differ", same, base)
	}
	for _, other := range []string{
		key("PUT", "/pay?a=1&b=2&b=3", "7"), key("POST", "/pays?a=1&b=2&b=3", "7"), key("POST", "/pay?a=1&b=2", "7"),
		key("POST", "/pay?a=1&b=2&b=3", "8"), key("POST", "/pay:a=1&b=2&b=3", "7"),
	} {
		if other == base {
			t.Errorf("another request also gives %q", base)
		}
	}
}
