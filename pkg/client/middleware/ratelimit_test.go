package middleware_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/sluice/sluice/internal/redistest"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/client/clienttest"
	"github.com/sluice/sluice/pkg/client/middleware"
)

var policies = clienttest.Policies(`
policies:
  api:
    limits: [{limit: 1, window: 1s}, {limit: 10, window: 1h}]
    overrides: [{key: staff, unlimited: true}]
  login: {limits: [{limit: 1, window: 1s}, {limit: 10, window: 1h}], block_for: 15m}
  trial: {limits: [{limit: 1, window: 1m}], shadow: true}
`)

var served = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })

func oneAMinute(r *http.Request) client.Rate {
	return client.Rate{Key: byPath(r), Limit: 1, Window: time.Minute}
}

func under(policy string) func(*http.Request) client.Rate {
	return func(r *http.Request) client.Rate { return client.Rate{Key: byPath(r), Policy: policy} }
}

func quiet(context.Context, error) {}

// wantReply checks the status and the headers that are given as names and values.
func wantReply(t *testing.T, limit middleware.RateLimit, target string, status int, headers ...string) {
	t.Helper()
	reply := httptest.NewRecorder()
	limit.Wrap(served).ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil))
	if reply.Code != status {
		t.Errorf("got status %d, want %d", reply.Code, status)
	}
	for ; len(headers) > 0; headers = headers[2:] {
		if got := strings.Join(reply.Header()[headers[0]], ", "); got != headers[1] {
			t.Errorf("%s is %q, want %q", headers[0], got, headers[1])
		}
	}
}

// advanceUntil moves the clock until something comes, since a waiter can't be seen to have arrived.
func advanceUntil[T any](t *testing.T, sluice *clienttest.Sidecar, came <-chan T) {
	t.Helper()
	redistest.Eventually(t, "the waiter", func() bool {
		sluice.Advance(time.Second)
		return len(came) > 0
	})
}

func TestRateLimitSendsTheHeaders(t *testing.T) {
	sluice := clienttest.New(t, policies)
	limit := middleware.RateLimit{Client: sluice.Client, Rate: oneAMinute}
	wantReply(t, limit, "/a", 204, "RateLimit", `"inline";r=0;t=60`, "RateLimit-Policy", `"inline";q=1;w=60`, "Retry-After", "")
	sluice.Advance(20500 * time.Millisecond)
	wantReply(t, limit, "/a", 429, "RateLimit", `"inline";r=0;t=40`, "Retry-After", "40")

	limit.Rate = under("api")
	wantReply(t, limit, "/a", 204, "RateLimit", `"api/1s";r=0;t=1, "api/1h";r=9;t=3600`)
	wantReply(t, limit, "/a", 429, "RateLimit-Policy", `"api/1s";q=1;w=1, "api/1h";q=10;w=3600`, "Retry-After", "1")
	wantReply(t, limit, "/staff", 204, "RateLimit", "", "RateLimit-Policy", "")

	limit.Rate = under("login")
	wantReply(t, limit, "/a", 204)
	wantReply(t, limit, "/a", 429, "Retry-After", "900")

	limit.Rate = under("trial")
	wantReply(t, limit, "/a", 204)
	wantReply(t, limit, "/a", 204, "Retry-After", "")
}

func TestSeveralRatesAreChargedTogether(t *testing.T) {
	limit := middleware.RateLimit{Client: clienttest.New(t).Client, Rates: func(r *http.Request) []client.Rate {
		return []client.Rate{oneAMinute(r), {Key: "site", Limit: 2, Window: time.Hour}}
	}}
	wantReply(t, limit, "/a", 204)
	wantReply(t, limit, "/a", 429, "Retry-After", "60")
	wantReply(t, limit, "/b", 204)
	limit.Deny = func(w http.ResponseWriter, _ *http.Request, _ client.Verdict) { w.WriteHeader(http.StatusTeapot) }
	wantReply(t, limit, "/c", http.StatusTeapot, "Retry-After", "3600")
}

func TestARequestWaitsOnlyIfItWillFit(t *testing.T) {
	sluice := clienttest.New(t)
	limit := middleware.RateLimit{Client: sluice.Client, Rate: oneAMinute, Wait: time.Nanosecond}
	wantReply(t, limit, "/a", 204)
	limit.Wait = time.Second
	wantReply(t, limit, "/a", 429)
	limit.Wait = time.Hour
	patient := send(t.Context(), limit.Wrap(served), "/a")
	advanceUntil(t, sluice, patient)
	wantStatus(t, patient, 204)
}

func TestNoKeyGetsRoundTheLimit(t *testing.T) {
	limit := middleware.RateLimit{Client: clienttest.New(t).Client, Rate: oneAMinute, FailOpen: true}
	for _, path := range []string{"/%ff", "/%fe", "/" + strings.Repeat("é", 5000) + "a", "/" + strings.Repeat("é", 5000) + "b"} {
		wantReply(t, limit, path, 204)
		wantReply(t, limit, path, 429)
	}
	wantReply(t, limit, "/", 400)
	limit.Rate, limit.Rates = nil, func(*http.Request) []client.Rate { return nil }
	wantReply(t, limit, "/a", 400)
}

func TestAShadowPolicySendsNoHeaders(t *testing.T) {
	sluice := clienttest.New(t, clienttest.Policies(`policies: {trial: {limits: [{limit: 1, window: 1m}], shadow: true}}`))
	for range 2 {
		wantReply(t, middleware.RateLimit{Client: sluice.Client, Rate: under("trial")}, "/a", 204, "RateLimit", "")
	}
}

// overloaded is a sidecar that has too many calls.
type overloaded struct{ pb.UnimplementedSluiceServer }

func (overloaded) Session(stream pb.Sluice_SessionServer) error {
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, call := range request.Calls {
			refusal := &pb.Reply{Id: call.Id, Response: &pb.Reply_Error{Error: &pb.Error{Code: "overloaded"}}}
			if err := stream.Send(&pb.SessionResponse{Replies: []*pb.Reply{refusal}}); err != nil {
				return err
			}
		}
	}
}

func TestAFloodDoesNotOpenAFailOpenLimit(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	pb.RegisterSluiceServer(server, overloaded{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	c, err := client.New(client.WithAddr(listener.Addr().String()), client.WithTimeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	wantReply(t, middleware.RateLimit{Client: c, Rate: oneAMinute, FailOpen: true, OnError: quiet}, "/a", 503)
}

func TestFailOpenCoversOutagesOnly(t *testing.T) {
	sluice := clienttest.New(t, policies)
	sluice.SetUnavailable(true)
	alone, err := client.New(client.WithAddr("unix:"+filepath.Join(t.TempDir(), "s")), client.WithTimeout(time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer alone.Close()
	for _, c := range []struct {
		client       *client.Client
		rate         func(*http.Request) client.Rate
		closed, open int
	}{
		{sluice.Client, oneAMinute, 503, 204},
		{alone, oneAMinute, 503, 204},
		{sluice.Client, under("unknown"), 500, 500},
		{sluice.Client, under(""), 500, 500},
	} {
		told := 0
		limit := middleware.RateLimit{Client: c.client, Rate: c.rate, OnError: func(context.Context, error) { told++ }}
		wantReply(t, limit, "/a", c.closed)
		limit.FailOpen = true
		if wantReply(t, limit, "/a", c.open, "RateLimit", ""); told != 2 {
			t.Errorf("OnError was told %d times", told)
		}
	}

	limit := middleware.RateLimit{Client: sluice.Client, Rate: oneAMinute, OnError: quiet}
	limit.Refuse = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusTeapot) }
	wantReply(t, limit, "/a", http.StatusTeapot)

	ctx, hangUp := context.WithCancel(t.Context())
	hangUp()
	wantStatus(t, send(ctx, middleware.RateLimit{Client: sluice.Client, Rate: oneAMinute, FailOpen: true}.Wrap(served), "/a"), 503)
}
