package lock_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/lock"
	"github.com/sluice/sluice/pkg/store"
)

func TestALeaseFromGrantToRelease(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		clock := storetest.NewClock()
		sites := newSites(t, 2, store.Options{URL: env.URL, Clock: clock.Now})
		a, b := sites[0], sites[1]
		const name = "{in}voice\n*é"
		grant := a.takeAs(lock.Request{Name: name, TTL: new(time.Minute), Owner: "pod\x00é"})
		if grant.Token != clock.Now().UnixMicro() || grant.ValidFor <= 0 || grant.ValidFor > time.Minute*99/100 {
			t.Errorf("got %+v", grant)
		}

		clock.Advance(time.Minute - time.Microsecond)
		want := []fault.Holder{{Owner: "pod\x00é", Token: grant.Token, ExpiresIn: time.Microsecond}}
		_, err := b.try(name)
		storetest.WantFault(t, err, fault.LockHeld, "pod")
		if diff := cmp.Diff(want, fault.From(err).Holders) + cmp.Diff(lock.State{Name: name, Holders: want}, b.state(name)); diff != "" {
			t.Error(diff)
		}

		for _, step := range []struct {
			ttl  *time.Duration
			left time.Duration
		}{{nil, time.Minute}, {new(long), long}, {new(time.Minute), long}} {
			validFor, err := b.Extend(t.Context(), grant.Lease, step.ttl)
			if left := a.state(name).Holders[0].ExpiresIn; err != nil || left != step.left || validFor > left*99/100 || validFor < left/4 {
				t.Errorf("Extend = %v, %v with %v left; want %v", validFor, err, left, step.left)
			}
		}
		b.wantRelease(grant, true)
		b.wantRelease(grant, false)
		if next := b.take(name); next.Token <= grant.Token {
			t.Errorf("token %d came after %d", next.Token, grant.Token)
		}
	})
}

func TestAnExpiredLeaseIsGoneForGood(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		clock := storetest.NewClock()
		s := newSite(t, store.Options{URL: env.URL, Clock: clock.Now})
		old := s.takeAs(lock.Request{Name: "n"})
		if holder, host := s.state("n").Holders[0], must(os.Hostname()); holder.ExpiresIn != 10*time.Second || holder.Owner != host {
			t.Errorf("the defaults gave %+v", holder)
		}
		clock.Advance(10 * time.Second)
		_, err := s.Extend(t.Context(), old.Lease, nil)
		storetest.WantFault(t, err, fault.LeaseLost)

		next := s.take("n")
		_, err = s.Extend(t.Context(), old.Lease, nil)
		storetest.WantFault(t, err, fault.LeaseLost)
		s.wantRelease(old, false)
		s.wantRelease(next, true)
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestTokensRiseWhenTheClockStandsOrStepsBack(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		clock := storetest.NewClock()
		s := newSite(t, store.Options{URL: env.URL, Clock: clock.Now})
		var last int64
		for _, step := range []time.Duration{0, 0, -time.Hour, 0, 2 * time.Hour} {
			clock.Advance(step)
			grant := s.take("n")
			if grant.Token <= last || grant.Token >= 1<<53 {
				t.Fatalf("token %d came after %d", grant.Token, last)
			}
			last = grant.Token
			s.wantRelease(grant, true)
		}
	})
}

func TestNamesDoNotPileUp(t *testing.T) {
	server := redistest.Start(t, redisrig.StartSingle, redisrig.Options{}).Servers[0]
	s := newSite(t, store.Options{URL: "redis://" + server.Addr})
	var first lock.Grant
	for i := 9999; i >= 0; i-- {
		first = s.take(strconv.Itoa(i))
		s.wantRelease(first, true)
	}
	longest := server.Client.Eval(t.Context(), `
		local longest = 0
		for _, key in ipairs(redis.call('KEYS', '*')) do
		  local ttl = redis.call('PTTL', key)
		  longest = math.max(longest, ttl == -1 and 1e9 or ttl)
		end
		return longest`, nil).Val()
	if ms, _ := longest.(int64); ms <= 0 || ms > 30_000 {
		t.Errorf("a free lock's key stays for %v ms", longest)
	}
	server.Client.FlushAll(t.Context()) // as 30 s would
	if again := s.take("0"); again.Token <= first.Token {
		t.Errorf("token %d came after %d", again.Token, first.Token)
	}
	if ttl := server.Client.PTTL(t.Context(), s.store.LockKey("0")).Val(); ttl < long {
		t.Errorf("a held lock's key has only %v", ttl)
	}
}

func TestALeaseIsWorthlessInAnotherNamespace(t *testing.T) {
	url := redistest.Shared(t, "single").URL
	a, b := newSite(t, store.Options{URL: url}), newSite(t, store.Options{URL: url})
	mine, theirs := a.take("n"), b.take("n")
	b.wantRelease(mine, false)
	b.wantRelease(theirs, true)
}

func TestBadRequestsChangeNothing(t *testing.T) {
	server := redistest.Start(t, redisrig.StartSingle, redisrig.Options{}).Servers[0]
	s := newSite(t, store.Options{URL: "redis://" + server.Addr})
	tooLong := strings.Repeat("x", 1025)
	for mention, requests := range map[string][]lock.Request{
		"name":    {{}, {Name: tooLong}, {Name: "\xff"}},
		"ttl":     {{Name: "n", TTL: new(time.Duration(0))}, {Name: "n", TTL: new(lock.MinTTL - 1)}, {Name: "n", TTL: new(lock.MaxTTL + 1)}},
		"wait":    {{Name: "n", Wait: -1}, {Name: "n", Wait: lock.MaxWait + 1}},
		"names":   {{Names: []string{}}, {Name: "n", Names: []string{"m"}}, {Names: []string{"m", ""}}, {Names: slices.Repeat([]string{"m"}, 65)}},
		"permits": {{Name: "n", Permits: new(int64(0))}, {Name: "n", Permits: new(int64(10_001))}, {Name: "n", Permits: new(int64(2)), Shared: true}},
		"owner":   {{Name: "n", Owner: tooLong}},
		"resume":  {{Name: "n", Resume: &lock.Resume{Ask: 1}}, {Name: "n", Resume: &lock.Resume{ID: make([]byte, 16)}}},
	} {
		for _, r := range requests {
			_, err := s.Acquire(t.Context(), r)
			storetest.WantFault(t, err, fault.InvalidRequest, mention)
		}
	}
	s.state("n")
	if keys := server.Client.Keys(t.Context(), "*").Val(); len(keys) > 0 {
		t.Errorf("Redis has %q", keys)
	}

	grant := s.takeAs(lock.Request{Name: tooLong[1:], Owner: tooLong[1:], TTL: new(lock.MaxTTL), Wait: lock.MaxWait})
	flipped := "B" + grant.Lease[1:]
	for _, lease := range []string{"", "x", grant.Lease[:60], grant.Lease + "AA", flipped, " " + grant.Lease} {
		_, releaseErr := s.Release(lease)
		_, extendErr := s.Extend(t.Context(), lease, nil)
		for _, err := range []error{releaseErr, extendErr} {
			if storetest.WantFault(t, err, fault.InvalidRequest, "lease"); strings.Contains(err.Error(), grant.Lease[2:20]) {
				t.Errorf("the error quotes the lease: %v", err)
			}
		}
	}
	s.wantRelease(grant, true)
}

func TestForeignDataFailsItsOwnNameOnly(t *testing.T) {
	env := redistest.Shared(t, "single")
	s, redis := newSite(t, store.Options{URL: env.URL}), env.Rig.Servers[0].Client
	redis.Set(t.Context(), s.store.LockKey("string"), "x", time.Minute)
	redis.Do(t.Context(), "zadd", s.store.LockKey("set"), 0, "x")
	for _, name := range []string{"string", "set"} {
		_, err := s.Acquire(t.Context(), lock.Request{Name: name, Wait: long})
		storetest.WantFault(t, err, fault.Misconfigured, s.store.LockKey(name))
	}
	s.take("clean")
}

func TestOneHolderAmongManyCallers(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		contend(t, newSites(t, 3, store.Options{URL: env.URL}), 20)
	})
}

// contend has each caller take one lock five times.
func contend(t *testing.T, sites []site, count int) {
	var inside atomic.Int32
	var lastToken atomic.Int64
	var callers errgroup.Group
	for i := range count {
		callers.Go(func() error {
			for range 5 {
				s := sites[i%len(sites)]
				grant, err := s.Acquire(t.Context(), lock.Request{Name: "n", TTL: new(long), Wait: long})
				if err != nil {
					return err
				}
				alone, rose := inside.Add(1) == 1, lastToken.Swap(grant.Token) < grant.Token
				_, err = s.Extend(t.Context(), grant.Lease, nil)
				inside.Add(-1)
				if _, releaseErr := s.Release(grant.Lease); err != nil || releaseErr != nil || !alone || !rose {
					return fmt.Errorf("alone %t, token rose %t, errors %w", alone, rose, errors.Join(err, releaseErr))
				}
			}
			return nil
		})
	}
	if err := callers.Wait(); err != nil {
		t.Fatal(err)
	}
}
