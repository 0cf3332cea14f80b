package test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/sluice/sluice/api/sluice/v1"
)

const (
	overHTTP = "http"
	overGRPC = "grpc"
)

func eachTransport(t *testing.T, run func(t *testing.T, transport string)) {
	for _, transport := range []string{overHTTP, overGRPC} {
		t.Run(transport, func(t *testing.T) { run(t, transport) })
	}
}

// holdRequest leaves out the fields that are zero.
type holdRequest struct {
	name, lease        string
	names              []string
	ttl, wait, maxHold time.Duration
}

// brief is a hold that is renewed soon. The wait lets a busy machine try again,
// if the lease is spent before it is confirmed.
func brief(name string) holdRequest {
	return holdRequest{name: name, ttl: 2 * time.Second, wait: patience}
}

func lasting(name string) holdRequest { return holdRequest{name: name, ttl: time.Hour} }

func (r holdRequest) asJSON() string {
	text := func(d time.Duration) string {
		if d == 0 {
			return ""
		}
		return d.String()
	}
	encoded, _ := json.Marshal(struct {
		Name    string   `json:"name,omitempty"`
		Lease   string   `json:"lease,omitempty"`
		Names   []string `json:"names,omitempty"`
		TTL     string   `json:"ttl,omitempty"`
		Wait    string   `json:"wait,omitempty"`
		MaxHold string   `json:"max_hold,omitempty"`
	}{r.name, r.lease, r.names, text(r.ttl), text(r.wait), text(r.maxHold)})
	return string(encoded)
}

func (r holdRequest) asProto() *pb.HoldRequest {
	millis := func(d time.Duration) *int64 {
		if d == 0 {
			return nil
		}
		return new(d.Milliseconds())
	}
	return &pb.HoldRequest{
		Acquire: &pb.AcquireRequest{Name: r.name, Names: r.names, TtlMs: millis(r.ttl), WaitMs: r.wait.Milliseconds()},
		Lease:   r.lease, MaxHoldMs: millis(r.maxHold),
	}
}

// holdLine is a line over HTTP, or a message over gRPC. The first has no event.
type holdLine struct {
	grant
	Event, Reason string
}

// safeFor is counted from the time the request was sent.
func (g grant) safeFor() time.Duration {
	return time.Duration(g.WaitedMs+g.ValidForMs) * time.Millisecond
}

// openHold is a hold that was granted.
type openHold struct {
	grant
	ctx     context.Context
	hangUp  func()
	receive func() (holdLine, error)
}

func (s *sidecar) openHold(t *testing.T, transport string, r holdRequest) *openHold {
	t.Helper()
	h := &openHold{}
	h.ctx, h.hangUp = context.WithCancel(patient(t))
	if transport == overHTTP {
		h.receive = s.holdOverHTTP(h.ctx, t, r)
	} else {
		h.receive = s.holdOverGRPC(h.ctx, t, r)
	}
	h.grant = h.next(t, "").grant
	return h
}

func (s *sidecar) holdOverHTTP(ctx context.Context, t *testing.T, r holdRequest) func() (holdLine, error) {
	t.Helper()
	c, err := s.begin(ctx, http.MethodPost, holdPath, r.asJSON())
	must(t, err)
	t.Cleanup(c.hangUp)
	return func() (holdLine, error) {
		line, err := c.read(t)
		if err != nil {
			return holdLine{}, err
		}
		return decode[holdLine](t, line, http.StatusOK), nil
	}
}

func (s *sidecar) holdOverGRPC(ctx context.Context, t *testing.T, r holdRequest) func() (holdLine, error) {
	t.Helper()
	stream, err := pb.NewSluiceClient(s.dial(t)).Hold(ctx, r.asProto())
	must(t, err)
	return func() (holdLine, error) {
		message, err := stream.Recv()
		if err != nil {
			return holdLine{}, err
		}
		g := message.GetGrant()
		line := holdLine{grant: grant{g.GetLease(), g.GetToken(), g.GetTokens(), g.GetValidForMs(), g.GetWaitedMs()}, Reason: message.Reason}
		if message.Event != pb.HoldResponse_EVENT_GRANTED {
			line.Event = strings.ToLower(strings.TrimPrefix(message.Event.String(), "EVENT_"))
			wantEqual(t, "the lease in a later message", line.Lease, "")
		}
		return line, nil
	}
}

// next wants the next line to have this event.
func (h *openHold) next(t *testing.T, event string) holdLine {
	t.Helper()
	line, err := h.receive()
	if err != nil || line.Event != event {
		t.Fatalf("got %+v, %v, want the event %q", line, err, event)
	}
	return line
}

// awaitEnd reads until the reply ends, and returns the last line.
func (h *openHold) awaitEnd(t *testing.T) holdLine {
	t.Helper()
	for last := (holdLine{grant: h.grant}); ; {
		line, err := h.receive()
		if err != nil {
			must(t, h.ctx.Err())
			return last
		}
		if last.Event == "lost" || line.Event == "" {
			t.Errorf("%+v came after %+v", line, last)
		}
		last = line
	}
}

// awaitLoss wants the reply to end with a loss, whose reason has each of the mentions.
func (h *openHold) awaitLoss(t *testing.T, mentions ...string) {
	t.Helper()
	last := h.awaitEnd(t)
	wantEqual(t, "the last event", last.Event, "lost")
	wantEqual(t, "valid_for_ms", last.ValidForMs, 0)
	wantMention(t, last.Reason, mentions...)
}

// appHoldVariable turns the test binary into an app that opens a hold, over the transport it names.
const appHoldVariable = "SLUICE_TEST_APP_HOLD"

// startHoldingApp returns once another process holds the lock, with a TTL of an hour.
func (s *sidecar) startHoldingApp(t *testing.T, transport, name string) *program {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	addr := map[string]string{overHTTP: s.HTTP, overGRPC: s.GRPC}[transport]
	app := startProgram(t, self, []string{appHoldVariable + "=" + transport}, addr, name)
	app.awaitOutput(t, "lease")
	return app
}

// runHoldingApp prints the reply until it ends.
func runHoldingApp(transport, addr, name string) error {
	if transport == overHTTP {
		c, err := door{addr: addr}.begin(context.Background(), http.MethodPost, holdPath, lasting(name).asJSON())
		if err != nil {
			return err
		}
		return errorOf(io.Copy(os.Stdout, c.received))
	}
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	stream, err := pb.NewSluiceClient(conn).Hold(context.Background(), lasting(name).asProto())
	for err == nil {
		var message *pb.HoldResponse
		message, err = stream.Recv()
		fmt.Println(message)
	}
	return err
}
