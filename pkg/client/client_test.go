package client_test

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

var perMinute = client.Rate{Key: "k", Limit: 100, Window: time.Minute}

func TestCheck(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		clock := storetest.NewClock()
		c := newFixture(t, store.Options{URL: env.URL, Clock: clock.Now}).client()
		for _, step := range []struct {
			cost int64
			want client.Decision
		}{
			{0, client.Decision{Allowed: true, Limit: 100, Used: 1, Remaining: 99, Reset: time.Minute}},
			{98, client.Decision{Allowed: true, Limit: 100, Used: 99, Remaining: 1, Reset: time.Minute}},
			// Times are rounded up, so that waiting for them is enough.
			{2, client.Decision{Limit: 100, Used: 99, Remaining: 1, RetryAfter: 58 * time.Second, Reset: 59 * time.Second}},
			{101, client.Decision{Limit: 100, Used: 99, Remaining: 1, RetryAfter: client.Never, Reset: 58 * time.Second}},
		} {
			rate := perMinute
			rate.Cost = step.cost
			got := must(c.Check(t.Context(), rate))
			if got.Allowed {
				step.want.Charge = cmp.Or(got.Charge, "any")
			}
			if step.want.Window = time.Minute; !reflect.DeepEqual(got, step.want) {
				t.Errorf("cost %d:\n got %+v\nwant %+v", step.cost, got, step.want)
			}
			clock.Advance(time.Second + time.Microsecond)
		}
	})
}

func TestManyCallersGetExactlyTheLimitAndTheirOwnAnswers(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		c := newFixture(t, store.Options{URL: env.URL}).client()
		var allowed atomic.Int64
		var callers sync.WaitGroup
		for caller := range int64(64) {
			callers.Go(func() {
				for range 5 {
					if must(c.Check(t.Context(), client.Rate{Key: "shared", Limit: 100, Window: time.Hour})).Allowed {
						allowed.Add(1)
					}
					if d := must(c.Check(t.Context(), client.Rate{Key: "own", Limit: caller, Window: time.Hour})); d.Limit != caller {
						t.Errorf("caller %d got %+v", caller, d)
					}
				}
			})
		}
		if callers.Wait(); allowed.Load() != 100 {
			t.Errorf("%d allowed, want 100", allowed.Load())
		}
	})
}

func TestBadInputFailsItsOwnCallOnly(t *testing.T) {
	c := newFixture(t, store.Options{URL: store.Embedded}).client()
	lease := must(c.Lock(t.Context(), "n", long))
	huge := strings.Repeat("x", 8<<20)
	for mention, rate := range map[string]client.Rate{
		"key is 8388608": {Key: huge, Window: time.Minute}, "UTF-8": {Key: "\xff", Window: time.Minute},
		"window": {Key: "k"}, "cost": {Key: "k", Window: time.Minute, Cost: -1}, "limit": {Key: "k", Window: time.Minute, Limit: -1},
	} {
		_, err := c.Check(t.Context(), rate)
		storetest.WantFault(t, err, fault.InvalidRequest, mention)
	}
	for mention, option := range map[string]client.LockOption{"owner": client.Owner(huge), "ttl": client.TTL(0)} {
		_, err := c.Lock(t.Context(), "other", option)
		storetest.WantFault(t, err, fault.InvalidRequest, mention)
	}
	if err := lease.Release(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAFailedDialSaysWhereItLookedAndWhatToDo(t *testing.T) {
	addr := newSocket(t)
	t.Setenv("SLUICE_GRPC_ADDR", addr)
	c := newClient(t, client.WithTimeout(50*time.Millisecond))
	_, checkErr := c.Check(t.Context(), perMinute)
	_, tryErr := c.TryLock(t.Context(), "n")
	_, lockErr := c.Lock(t.Context(), "n")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, waitErr := c.Lock(ctx, "n")
	for _, err := range []error{checkErr, tryErr, lockErr, waitErr} {
		storetest.WantFault(t, err, fault.Unavailable, addr, "sidecar serve")
	}
	if !errors.Is(waitErr, context.DeadlineExceeded) {
		t.Errorf("Lock gave up before its deadline: %v", waitErr)
	}
	if _, err := client.New(client.WithAddr("nowhere")); err == nil || !strings.Contains(err.Error(), "HOST:PORT") {
		t.Errorf("a bad address gave %v", err)
	}
}

func TestACallEndsAtTheClientsTimeout(t *testing.T) {
	proxy := redistest.Proxy(t, redistest.Shared(t, "single").Rig.Servers[0].Addr)
	f := newFixture(t, store.Options{URL: "redis://" + proxy.Addr, Timeout: time.Hour})
	c, observer := f.client(client.WithTimeout(300*time.Millisecond)), f.client()
	redistest.Eventually(t, "a first call", func() bool { return c.WithLock(t.Context(), "warm", idle) == nil })

	_, deliver := proxy.HoldNextReply("rate:")
	_, err := c.Check(t.Context(), perMinute)
	storetest.WantFault(t, err, fault.Unavailable, "300ms")
	deliver()

	_, deliver = proxy.HoldNextReply("lock:n")
	_, err = c.TryLock(t.Context(), "n", long)
	storetest.WantFault(t, err, fault.Unavailable, "300ms")
	deliver()
	awaitState(t, observer, "n", 0, 0)
}

func TestChecksRideOutARestart(t *testing.T) {
	f := newFixture(t, store.Options{URL: redistest.Shared(t, "single").URL})
	c, rate := f.client(), client.Rate{Key: "k", Limit: 1e9, Window: time.Hour}
	var made atomic.Int64
	var over atomic.Bool
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for ; !over.Load(); made.Add(1) {
				if _, err := c.Check(t.Context(), rate); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 5 {
		target := made.Load() + 100
		redistest.Eventually(t, "more checks", func() bool { return made.Load() > target })
		f.running.Stop()
		f.start()
	}
	over.Store(true)
	callers.Wait()
	if used := must(c.Check(t.Context(), rate)).Used; used != made.Load()+1 {
		t.Errorf("%d checks were counted as %d", made.Load()+1, used)
	}
}

func TestKeyNeverCollides(t *testing.T) {
	pieces := []string{"", "a", ":", `\`, `\0`, `\:`, "a:", "0"}
	seen := map[string][]string{}
	var extend func(parts []string)
	extend = func(parts []string) {
		key := client.Key(parts...)
		if other, taken := seen[key]; taken {
			t.Fatalf("%q and %q both give %q", parts, other, key)
		}
		if seen[key] = parts; len(parts) < 4 {
			for _, piece := range pieces {
				extend(append(slices.Clip(parts), piece))
			}
		}
	}
	extend(nil)
	if got := client.Key("invoice", "42"); got != "invoice:42" {
		t.Errorf("got %q", got)
	}
}

func TestTheClientLinksNoServerCode(t *testing.T) {
	packages := string(must(exec.Command("go", "list", "-deps", ".", "./middleware").Output()))
	if !strings.Contains(packages, "google.golang.org/grpc") {
		t.Fatalf("this is no list of imports:\n%s", packages)
	}
	for name := range strings.Lines(packages) {
		for _, banned := range []string{"redis", "redsync", "lua", "envoy", "prometheus", "pkg/store"} {
			if strings.Contains(name, banned) {
				t.Errorf("the client imports %s", name)
			}
		}
	}
}
