package lock_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/lock"
	"github.com/sluice/sluice/pkg/store"
)

// trio is three servers, each behind a proxy that can cut it off with its data intact.
type trio struct {
	t         *testing.T
	namespace string
	servers   [3]*redisrig.Server
	proxies   [3]*redisrig.Proxy
	skews     [3]atomic.Int64
}

func newTrio(t *testing.T) *trio {
	r := &trio{t: t, namespace: redistest.Namespace(t)}
	for i := range r.servers {
		r.servers[i] = redistest.Start(t, redisrig.StartSingle, redisrig.Options{}).Servers[0]
		r.proxies[i] = redistest.Proxy(t, r.servers[i].Addr)
	}
	return r
}

func (r *trio) site() site {
	var stores []*store.Store
	for i, proxy := range r.proxies {
		stores = append(stores, storetest.Open(r.t, store.Options{
			URL: "redis://" + proxy.Addr, Namespace: r.namespace, Clock: func() time.Time { return time.Now().Add(time.Duration(r.skews[i].Load())) },
		}))
	}
	locker := must(lock.NewRedlock(stores...))
	r.t.Cleanup(locker.Close)
	return site{locker, r.t, stores[0]}
}

// alone sees one server's own state.
func (r *trio) alone(i int) site {
	return newSite(r.t, store.Options{URL: "redis://" + r.servers[i].Addr, Namespace: r.namespace})
}

func TestRedlockNeedsTwoOfThree(t *testing.T) {
	for name, stop := range map[string]func(*redisrig.Server){"killed": (*redisrig.Server).Kill, "frozen": (*redisrig.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			r := newTrio(t)
			s, other := r.site(), r.site()
			s.wantRelease(s.take("n"), true)

			stop(r.servers[0])
			grant := s.takeAs(lock.Request{Name: "n", TTL: new(long), Owner: "first", Wait: long})
			_, err := other.try("n")
			storetest.WantFault(t, err, fault.LockHeld, "first")
			must(other.Extend(t.Context(), grant.Lease, nil))
			if holders := other.state("n").Holders; len(holders) != 1 || holders[0].Token != grant.Token {
				t.Errorf("the holders are %+v, want the token %d", holders, grant.Token)
			}

			r.servers[0].Kill()
			r.servers[1].Kill()
			_, err = s.try("another")
			storetest.WantFault(t, err, fault.Unavailable, "1 of the 3")
			_, err = s.Extend(t.Context(), grant.Lease, nil)
			storetest.WantFault(t, err, fault.Unavailable)
			r.alone(2).awaitState("another", 0, 0)
		})
	}
}

// Each server's own tokens follow its clock, so only writing the largest back keeps them rising.
func TestRedlockTokensRiseAcrossChangingMajorities(t *testing.T) {
	r := newTrio(t)
	r.skews[0].Store(int64(2 * time.Hour))
	r.skews[2].Store(int64(time.Hour))
	s := r.site()
	var last int64
	for _, away := range []int{2, 0, 1, 0, 2, 1, 0} {
		r.proxies[away].Refuse("")
		grant := s.start(lock.Request{Name: "n", TTL: new(long), Wait: long}).granted()
		if grant.Token <= last {
			t.Fatalf("without server %d, token %d came after %d", away, grant.Token, last)
		}
		last = grant.Token
		s.wantRelease(grant, true)
		r.proxies[away].Restore()
	}
	if ttl := r.servers[1].Client.PTTL(t.Context(), s.store.LockKey("n")).Val(); ttl < time.Hour {
		t.Errorf("the slowest server forgets the token in %v, before its clock has passed it", ttl)
	}
}

func TestRedlockLetsGoOfAMinority(t *testing.T) {
	r := newTrio(t)
	s, first, second := r.site(), r.alone(0), r.alone(1)
	split := first.take("n")
	second.take("n")
	_, err := s.try("n")
	storetest.WantFault(t, err, fault.Unavailable, "split")
	r.alone(2).awaitState("n", 0, 0)
	if holders := s.state("n").Holders; holders != nil {
		t.Errorf("minorities count as the holders %+v", holders)
	}

	waiter := s.start(lock.Request{Name: "n", TTL: new(long), Wait: long})
	first.wantRelease(split, true)
	waiter.granted()
}

func TestRedlockHasOneHolderAmongManyCallers(t *testing.T) {
	r := newTrio(t)
	contend(t, []site{r.site(), r.site()}, 6)
}

func TestRedlockListsBreaksAndTakesSeveralNames(t *testing.T) {
	r := newTrio(t)
	s := r.site()
	r.proxies[0].Refuse("")
	h := s.hold(lock.HoldRequest{Request: all(long, "a", "b")})
	if names, _ := s.listAll(""); !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("listed %q", names)
	}
	if broken := must(s.Break(t.Context(), "b", nil)); len(broken) != 1 || broken[0].Token != h.Tokens["b"] || h.end() == "" {
		t.Errorf("broke %+v", broken)
	}
	for _, request := range []lock.Request{reader, {Name: "n", Permits: new(int64(2))}} {
		_, err := s.Acquire(t.Context(), request)
		storetest.WantFault(t, err, fault.Unsupported, "--redlock")
	}
}

func TestRedlockRefusesOneServerUnderTwoAddresses(t *testing.T) {
	r := newTrio(t)
	r.proxies[2] = redistest.Proxy(t, r.servers[0].Addr)
	r.proxies[1].Refuse("")
	_, err := r.site().try("n")
	storetest.WantFault(t, err, fault.Misconfigured, "1 and 3", "same Redis")
	r.alone(0).awaitState("n", 0, 0)
}
