package test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
)

func TestHold(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newFleet(t, env.URL).start(t)
		for name, run := range map[string]func(t *testing.T, s *sidecar, transport, name string){
			"renewal":       holdIsRenewed,
			"hang-up":       hangingUpReleasesEveryName,
			"killed holder": killedHolderFreesTheLock,
			"max_hold":      maxHoldDoesNotRelease,
			"pick-up":       pickedUpLeaseIsReleasedByHangingUp,
			"old hang-up":   oldHoldsHangUpFreesNothing,
			"break":         breakOfOneNameEndsTheHold,
		} {
			t.Run(name, func(t *testing.T) {
				eachTransport(t, func(t *testing.T, transport string) { run(t, s, transport, t.Name()) })
			})
		}
	})
}

func holdIsRenewed(t *testing.T, s *sidecar, transport, name string) {
	h := s.openHold(t, transport, brief(name))
	if renewed := h.next(t, "renewed"); renewed.safeFor() <= h.safeFor() {
		t.Errorf("%+v reaches no further than %+v", renewed, h.grant)
	}
	wantEqual(t, "the holder's token", s.soleHolder(t, name).Token, h.Token)
}

func hangingUpReleasesEveryName(t *testing.T, s *sidecar, transport, name string) {
	names := numbered(name, 3)
	h := s.openHold(t, transport, holdRequest{names: names, ttl: time.Hour})
	wantNearly(t, "valid_for_ms", h.ValidForMs, time.Hour)
	wantTokens(t, s, h.Tokens, names...)
	h.hangUp()
	for _, name := range names {
		s.awaitFree(t, name)
	}
}

func killedHolderFreesTheLock(t *testing.T, s *sidecar, transport, name string) {
	app := s.startHoldingApp(t, transport, name)
	waiter := s.queue(t.Context(), t, name)
	app.Kill()
	awaitGrant(t, waiter)
}

func maxHoldDoesNotRelease(t *testing.T, s *sidecar, transport, name string) {
	h := s.openHold(t, transport, holdRequest{name: name, ttl: time.Hour, maxHold: 100 * time.Millisecond})
	h.awaitLoss(t, "max_hold")
	h.hangUp()
	s.wantStillHeld(t, name)
}

func pickedUpLeaseIsReleasedByHangingUp(t *testing.T, s *sidecar, transport, name string) {
	g := s.hold(t, name)
	h := s.openHold(t, transport, holdRequest{lease: g.Lease, ttl: 2 * time.Hour})
	wantEqual(t, "token", h.Token, g.Token)
	wantNearly(t, "valid_for_ms", h.ValidForMs, 2*time.Hour)
	h.hangUp()
	s.awaitFree(t, name)
	s.post(t, holdPath, leaseBody(g.Lease)).wantError(t, http.StatusGone, "lease_lost")
}

func oldHoldsHangUpFreesNothing(t *testing.T, s *sidecar, transport, name string) {
	old := s.openHold(t, transport, lasting(name))
	h := s.openHold(t, transport, holdRequest{lease: old.Lease})
	old.hangUp()
	s.wantStillHeld(t, name)
	h.hangUp()
	s.awaitFree(t, name)
}

func breakOfOneNameEndsTheHold(t *testing.T, s *sidecar, transport, name string) {
	names := numbered(name, 2)
	h := s.openHold(t, transport, holdRequest{names: names, ttl: time.Hour})
	s.breakLock(t, names[1])
	h.awaitLoss(t, "broken", names[1])
}

func TestHoldOutlastsItsTTLUntilMaxHoldAndThenRunsOut(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	holds := map[string]*openHold{}
	for _, transport := range []string{overHTTP, overGRPC} {
		request := brief(transport)
		request.maxHold = request.ttl * 3 / 2
		holds[transport] = s.openHold(t, transport, request)
	}
	for name, h := range holds {
		h.awaitLoss(t, "max_hold")
		s.awaitFree(t, name)
	}
}

func TestHoldWaitsItsTurn(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	held := s.hold(t, "job")
	queue := func(ctx context.Context, place int) *future[reply] {
		waiter := inBackground(t, func() (reply, error) {
			return s.exchange(ctx, t, http.MethodPost, holdPath, `{"name":"job","ttl":"1h","wait":"1h"}`)
		})
		s.awaitWaiters(t, "job", place)
		return waiter
	}
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	queue(ctx, 1)
	second := queue(t.Context(), 2)
	hangUp()
	s.awaitWaiters(t, "job", 1)
	s.release(t, held.Lease)
	wantEqual(t, "the next token is larger", awaitGrant(t, second).Token > held.Token, true)
}

func TestHoldIsToldAtOnceOfABreakAtAnotherSidecar(t *testing.T) {
	t.Parallel()
	redistest.EachReal(t, func(t *testing.T, env redistest.Env) {
		f := newFleet(t, env.URL)
		s, other := f.start(t), f.start(t)
		eachTransport(t, func(t *testing.T, transport string) {
			wantToldAtOnce(t, func() {
				h := s.openHold(t, transport, lasting("job"))
				other.breakLock(t, "job")
				h.awaitLoss(t, "broken")
			})
		})
	})
}

func TestHoldsLeaseOutlivesItsSidecar(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport string) {
		eachEnding(t, func(t *testing.T, end func(*sidecar)) {
			f := fleetOn(t, "single")
			s, other := f.start(t), f.start(t)
			h := s.openHold(t, transport, lasting("job"))

			end(s)
			wantEqual(t, "the reply ends with a loss", h.awaitEnd(t).Event == "lost", false)
			other.wantStillHeld(t, "job")

			again := other.openHold(t, transport, holdRequest{lease: h.Lease})
			wantEqual(t, "token", again.Token, h.Token)
			wantNearly(t, "valid_for_ms", again.ValidForMs, time.Hour)
			again.hangUp()
			other.awaitFree(t, "job")
		})
	})
}

func TestHoldIsLostWhenRedisIsAway(t *testing.T) {
	t.Parallel()
	for name, goAway := range map[string]func(*redisrig.Server){"killed": (*redisrig.Server).Kill, "frozen": (*redisrig.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
			// Far beyond the test's patience: the news must not wait for a renewal to fail.
			s := newFleet(t, rig.URL).start(t, "--redis-timeout=1h")
			defer s.Kill()
			holds := []*openHold{s.openHold(t, overHTTP, brief("a")), s.openHold(t, overGRPC, brief("b"))}
			goAway(rig.Servers[0])
			for _, h := range holds {
				h.awaitLoss(t, "in time")
			}
		})
	}
}

// sendHold writes the request on a socket of its own.
func (s *sidecar) sendHold(t *testing.T, r holdRequest) *net.TCPConn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.HTTP)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	body := r.asJSON()
	must(t, errorOf(fmt.Fprintf(conn, "POST %s HTTP/1.0\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", holdPath, len(body), body)))
	return conn.(*net.TCPConn)
}

func TestHalfClosedHoldIsToldOfItsRelease(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	conn := s.sendHold(t, lasting("job"))
	must(t, errorOf(conn.Read(make([]byte, 1))))
	must(t, conn.CloseWrite())
	rest, err := io.ReadAll(conn)
	must(t, err)
	wantMention(t, string(rest), `"event":"lost"`, "closed")
	s.awaitFree(t, "job")
}

func TestThawedSidecarLeavesAPickedUpLeaseAlone(t *testing.T) {
	t.Parallel()
	f := fleetOn(t, "single")
	frozen, other := f.start(t), f.start(t)
	first := frozen.openHold(t, overHTTP, lasting("job"))
	must(t, frozen.Signal(syscall.SIGSTOP))
	defer func() { _ = frozen.Signal(syscall.SIGCONT) }()
	first.hangUp()
	unanswered := frozen.sendHold(t, holdRequest{lease: first.Lease})
	must(t, unanswered.CloseWrite())
	h := other.openHold(t, overHTTP, holdRequest{lease: first.Lease})

	must(t, frozen.Signal(syscall.SIGCONT))
	must(t, errorOf(io.ReadAll(unanswered)))
	frozen.wantStillHeld(t, "job")
	h.hangUp()
	other.awaitFree(t, "job")
}
