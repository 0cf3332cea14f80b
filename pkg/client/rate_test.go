package client_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

const policies = `
policies:
  api:
    limits: [{limit: 2, window: 1s}]
    plans:
      pro: [{limit: 5, window: 1s}, {limit: 3, window: 1h}]
    overrides:
      - {key: staff, unlimited: true}
  login: {limits: [{limit: 1, window: 1m}], block_for: 15m}
  trial: {limits: [{limit: 1, window: 1m}], shadow: true}
`

// withPolicies returns a client of a sidecar whose clock stands still.
func withPolicies(t *testing.T) *client.Client {
	f := newFixture(t, store.Options{URL: store.Embedded, Clock: storetest.NewClock().Now})
	f.running.Stop()
	f.config.PolicyFile = filepath.Join(t.TempDir(), "policies.yaml")
	if err := os.WriteFile(f.config.PolicyFile, []byte(policies), 0o600); err != nil {
		t.Fatal(err)
	}
	f.start()
	return f.client()
}

func wantUsed(t *testing.T, c *client.Client, r client.Rate, want int64) {
	t.Helper()
	if got := must(c.Peek(t.Context(), r)).Used; got != want {
		t.Errorf("%q has used %d, want %d", r.Key, got, want)
	}
}

func TestAPolicysDecision(t *testing.T) {
	c := withPolicies(t)
	got := must(c.Check(t.Context(), client.Rate{Key: "k", Policy: "api", Plan: "pro", Cost: 2}))
	want := client.Decision{
		Allowed: true, Limit: 3, Window: time.Hour, Used: 2, Remaining: 1, Reset: time.Hour, Charge: got.Charge, Rule: got.Rule,
		Tiers: []client.Tier{
			{Limit: 5, Window: time.Second, Used: 2, Remaining: 3, Reset: time.Second},
			{Limit: 3, Window: time.Hour, Used: 2, Remaining: 1, Reset: time.Hour},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(got.Rule, "pro") {
		t.Errorf("rule %q: %s", got.Rule, diff)
	}

	second := func(r client.Rate) client.Decision {
		must(c.Check(t.Context(), r))
		return must(c.Check(t.Context(), r))
	}
	if d := second(client.Rate{Key: "k", Policy: "login"}); d.Allowed || !d.Blocked || d.RetryAfter != 15*time.Minute {
		t.Errorf("a lockout: %+v", d)
	}
	if d := second(client.Rate{Key: "k", Policy: "trial"}); !d.Allowed || !d.ShadowDenied {
		t.Errorf("shadow mode: %+v", d)
	}
	staff := client.Rate{Key: "staff", Policy: "api"}
	if d := second(staff); !d.Unlimited || must(c.Settle(t.Context(), staff, d.Charge, 5)) {
		t.Errorf("an unlimited key: %+v", d)
	}
}

func TestRecordSettleAndReset(t *testing.T) {
	c, r := withPolicies(t), client.Rate{Key: "k", Limit: 10, Window: time.Minute, Cost: 8}
	first := must(c.Check(t.Context(), r))
	second := must(c.Record(t.Context(), r))
	wantUsed(t, c, r, 16)
	if !must(c.Settle(t.Context(), r, first.Charge, 0)) || must(c.Settle(t.Context(), r, first.Charge, 1)) {
		t.Error("want a charge settled once")
	}
	wantUsed(t, c, r, second.Used-8)
	if err := c.Reset(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	wantUsed(t, c, r, 0)
}

func TestCheckAllChargesAllOrNone(t *testing.T) {
	c, user := withPolicies(t), client.Rate{Key: "user", Limit: 1, Window: time.Hour}
	if v := must(c.CheckAll(t.Context(), perMinute, user)); !v.Allowed || v.Results[0].Remaining != 99 || v.Results[1].Charge == "" {
		t.Errorf("got %+v", v)
	}
	if v := must(c.CheckAll(t.Context(), perMinute, user)); v.Allowed || v.RetryAfter != time.Hour || !v.Results[0].Allowed {
		t.Errorf("got %+v", v)
	}
	user.Cost = 2
	if v := must(c.CheckAll(t.Context(), perMinute, user)); v.RetryAfter != client.Never {
		t.Errorf("got %+v", v)
	}
	wantUsed(t, c, perMinute, 1)
}

func TestAWaitThatCannotFitIsAnError(t *testing.T) {
	c, r := withPolicies(t), client.Rate{Key: "k", Limit: 1, Window: time.Hour}
	must(c.Wait(t.Context(), r))
	if d, err := c.Wait(within(t, time.Minute), r); !errors.Is(err, client.ErrRateLimited) || d.RetryAfter != time.Hour {
		t.Errorf("got %+v, %v", d, err)
	}
	r.Cost = 2
	if v, err := c.WaitAll(t.Context(), perMinute, r); !errors.Is(err, client.ErrRateLimited) || v.RetryAfter != client.Never {
		t.Errorf("got %+v, %v", v, err)
	}
}

func TestAsyncRecordsAreSeenAndFlushed(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFixture(t, store.Options{URL: env.URL})
		c, r := f.client(), client.Rate{Key: "k", Limit: 10, Window: time.Hour}
		record := func() {
			for range 20 {
				if err := c.RecordAsync(t.Context(), r); err != nil {
					t.Fatal(err)
				}
			}
		}
		record()
		wantUsed(t, c, r, 20)
		record()
		if err := c.Close(); err != nil {
			t.Error(err)
		}
		wantUsed(t, f.client(), r, 40)
	})
}

func TestABadRateFailsItsOwnCallOnly(t *testing.T) {
	c, huge := withPolicies(t), strings.Repeat("x", 8<<20)
	for _, call := range rateCalls {
		for mention, rate := range map[string]client.Rate{
			"key is 8388608": {Key: huge}, "policy is 8388608": {Key: "k", Policy: huge}, "plan is 8388608": {Key: "k", Policy: "api", Plan: huge},
			"policy is not valid": {Key: "k", Policy: "\xff"}, "plan is not valid": {Key: "k", Policy: "api", Plan: "\xff"},
			"limit": {Key: "k", Policy: "api", Limit: 1}, "window": {Key: "k", Policy: "api", Window: time.Minute},
		} {
			storetest.WantFault(t, call(t.Context(), c, rate), fault.InvalidRequest, mention)
		}
	}
	storetest.WantFault(t, c.RecordAsync(t.Context(), client.Rate{Key: "k", Policy: huge}), fault.InvalidRequest, "policy")
	for _, charge := range []string{"", huge, "\xff"} {
		storetest.WantFault(t, errorOf(c.Settle(t.Context(), perMinute, charge, 0)), fault.InvalidRequest, "charge")
	}
	large := client.Rate{Key: huge[:1024], Window: time.Minute}
	for _, count := range []int{0, 65, 2000} {
		rates := slices.Repeat([]client.Rate{large}, count)
		storetest.WantFault(t, errorOf(c.CheckAll(t.Context(), rates...)), fault.InvalidRequest, "1 to 64")
		storetest.WantFault(t, errorOf(c.WaitAll(t.Context(), rates...)), fault.InvalidRequest, "1 to 64")
	}
	storetest.WantFault(t, errorOf(c.CheckAll(t.Context(), perMinute, client.Rate{})), fault.InvalidRequest, "checks[1].key")
	if _, err := c.Check(t.Context(), client.Rate{Key: "k", Policy: "none"}); !errors.Is(err, client.ErrUnknownPolicy) {
		t.Errorf("got %v", err)
	}
}
