package lock_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/lock"
	"github.com/sluice/sluice/pkg/store"
)

func TestMain(m *testing.M) {
	storetest.SeedProperties(20)
	redistest.Main(m)
}

// long is a TTL or a wait that no test outlasts.
const long = time.Hour

// site stands for one sidecar.
type site struct {
	*lock.Locker
	t     *testing.T
	store *store.Store
}

func newSite(t *testing.T, o store.Options) site {
	s := storetest.Open(t, o)
	return siteOn(t, s)
}

func siteOn(t *testing.T, s *store.Store) site {
	locker := lock.New(s)
	t.Cleanup(locker.Close)
	return site{locker, t, s}
}

// newSites returns sidecars that share a namespace.
func newSites(t *testing.T, count int, o store.Options) []site {
	o.Namespace = redistest.Namespace(t)
	sites := []site{newSite(t, o)}
	for len(sites) < count {
		if o.URL == store.Embedded {
			sites = append(sites, siteOn(t, sites[0].store))
		} else {
			sites = append(sites, newSite(t, o))
		}
	}
	return sites
}

// behindProxy returns a sidecar that reaches Redis through a proxy, with its scripts
// loaded and its connections open, and another that reaches it directly.
func behindProxy(t *testing.T, o store.Options) (proxied, direct site, proxy *redisrig.Proxy) {
	env := redistest.Shared(t, "single")
	proxy = redistest.Proxy(t, env.Rig.Servers[0].Addr)
	o.URL, o.Namespace = "redis://"+proxy.Addr, redistest.Namespace(t)
	proxied, direct = newSite(t, o), newSite(t, store.Options{URL: env.URL, Namespace: o.Namespace, Clock: o.Clock})
	redistest.Eventually(t, "a first lock", func() bool {
		grant, err := proxied.Acquire(t.Context(), lock.Request{Name: redistest.Namespace(t)})
		if err == nil {
			_, err = proxied.Extend(t.Context(), grant.Lease, nil)
		}
		if err == nil {
			_, err = proxied.Release(grant.Lease)
		}
		return err == nil
	})
	return proxied, direct, proxy
}

func (s site) try(name string) (lock.Grant, error) {
	return s.Acquire(s.t.Context(), lock.Request{Name: name, TTL: new(long)})
}

func (s site) take(name string) lock.Grant {
	s.t.Helper()
	return s.takeAs(lock.Request{Name: name, TTL: new(long)})
}

func (s site) takeAs(r lock.Request) lock.Grant {
	s.t.Helper()
	grant, err := s.Acquire(s.t.Context(), r)
	if err != nil {
		s.t.Fatal(err)
	}
	return grant
}

func (s site) wantRelease(grant lock.Grant, want bool) {
	s.t.Helper()
	if released, err := s.Release(grant.Lease); released != want || err != nil {
		s.t.Fatalf("Release = %t, %v; want %t", released, err, want)
	}
}

func (s site) state(name string) lock.State {
	s.t.Helper()
	state, err := s.Inspect(s.t.Context(), name)
	if err != nil {
		s.t.Fatal(err)
	}
	return state
}

func (s site) awaitState(name string, holders int, waiters int64) {
	s.t.Helper()
	redistest.Eventually(s.t, fmt.Sprintf("%d holders and %d waiters", holders, waiters), func() bool {
		state := s.state(name)
		return len(state.Holders) == holders && state.Waiters == waiters
	})
}

type outcome struct {
	lock.Grant
	err error
}

// pending is an Acquire that runs in the background.
type pending struct {
	t      *testing.T
	cancel context.CancelFunc
	places chan lock.Place
	delays chan error
	done   chan outcome
}

func (s site) start(r lock.Request) pending {
	ctx, cancel := context.WithCancel(s.t.Context())
	p := pending{s.t, cancel, make(chan lock.Place, 16), make(chan error, 16), make(chan outcome, 1)}
	r.OnQueued = func(place lock.Place) { p.places <- place }
	r.OnDelayed = func(reason error) { p.delays <- reason }
	var running sync.WaitGroup
	running.Go(func() {
		grant, err := s.Acquire(ctx, r)
		p.done <- outcome{grant, err}
	})
	s.t.Cleanup(running.Wait)
	return p
}

// queue returns once the caller has its place.
func (s site) queue(name string) pending {
	s.t.Helper()
	return s.queueAs(lock.Request{Name: name, TTL: new(long), Wait: long})
}

func (s site) queueAs(r lock.Request) pending {
	s.t.Helper()
	p := s.start(r)
	storetest.Receive(s.t, "a place in the queue", p.places)
	return p
}

func (p pending) granted() lock.Grant {
	p.t.Helper()
	o := storetest.Receive(p.t, "the grant", p.done)
	if o.err != nil {
		p.t.Fatal(o.err)
	}
	return o.Grant
}

func (p pending) failure() error {
	p.t.Helper()
	return storetest.Receive(p.t, "the failure", p.done).err
}
