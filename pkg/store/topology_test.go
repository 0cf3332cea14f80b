package store_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

var replicated = map[string]func(redisrig.Options) (*redisrig.Rig, error){"sentinel": redisrig.StartSentinel, "cluster": redisrig.StartCluster}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestKeysGoStraightToTheirShard(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartCluster, redisrig.Options{})
	// One seed is enough, and braces in a name don't pile its keys on one shard.
	c := newCounter(t, store.Options{URL: "redis://" + rig.Servers[0].Addr})
	for i := range 200 {
		c.want(t, store.Rate, fmt.Sprint("{same}é", i), 1)
	}
	for _, server := range rig.Servers {
		if server.Client.DBSize(t.Context()).Val() == 0 {
			t.Errorf("%s has no key", server.Addr)
		}
		if errors := server.Client.Info(t.Context(), "errorstats").Val(); strings.Contains(errors, "MOVED") {
			t.Errorf("%s redirected calls:\n%s", server.Addr, errors)
		}
	}
}

func TestCallsFollowAMovingSlot(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartCluster, redisrig.Options{Replicas: 1})
	c := newCounter(t, store.Options{URL: rig.URL})
	count := 0
	for _, class := range []store.Class{store.Rate, store.Grant} {
		var move *redisrig.SlotMove
		for _, step := range []func() error{
			func() (err error) { move, err = rig.BeginSlotMove(c.LockKey("k")); return err },
			func() error { return move.MoveKeys() },
			func() error { return move.To.Client.ScriptFlush(t.Context()).Err() },
			func() error { return move.Finish() },
		} {
			if err := step(); err != nil {
				t.Fatal(err)
			}
			count++
			c.want(t, class, "k", count)
		}
	}
}

func TestASlowShardDelaysOnlyItsOwnKeys(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartCluster, redisrig.Options{Args: []string{"--cluster-node-timeout", "60000"}})
	c := newCounter(t, store.Options{URL: rig.URL})
	slow := must(rig.PrimaryFor(c.LockKey("slow")))
	other := "other"
	for must(rig.PrimaryFor(c.LockKey(other))) == slow {
		other += "+"
	}
	c.want(t, store.Rate, "slow", 1)
	slow.Freeze()
	stuck := c.start(c.call(store.Rate, "slow"))
	c.want(t, store.Rate, other, 1)
	c.want(t, store.Grant, other, 2)
	select {
	case r := <-stuck:
		t.Fatalf("the frozen shard answered: %+v", r)
	default:
	}
	slow.Thaw()
	if r := storetest.Receive(t, "the thawed shard", stuck); r.Data != "2" {
		t.Errorf("got %+v, want the count 2", r)
	}
}

func TestConfirmedWritesSurviveAKilledPrimary(t *testing.T) {
	for name, start := range replicated {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := redistest.Start(t, start, redisrig.Options{Replicas: 1})
			c := newCounter(t, store.Options{URL: rig.URL})
			c.want(t, store.Grant, "k", 1)
			must(rig.PrimaryFor(c.LockKey("k"))).Kill()
			var r store.Reply
			redistest.Eventually(t, "the promoted replica to answer", func() bool {
				r = c.try(store.Rate, "k")
				return r.Err == nil
			})
			if r.Data != "2" {
				t.Errorf("got %+v, want the count 2", r)
			}
			c.Close()
			c = newCounter(t, store.Options{URL: rig.URL, Timeout: time.Second})
			redistest.Eventually(t, "grants with no replica left", func() bool {
				r = c.try(store.Grant, "k")
				return r.Err == nil && r.Unconfirmed == nil
			})
		})
	}
}

func TestCallsFollowAnOrderlyFailover(t *testing.T) {
	for name, start := range replicated {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := redistest.Start(t, start, redisrig.Options{Replicas: 1})
			c := newCounter(t, store.Options{URL: rig.URL})
			c.want(t, store.Grant, "k", 1)
			c.want(t, store.Rate, "warm", 1)
			must(rig.Failover(must(rig.PrimaryFor(c.LockKey("k")))))
			c.want(t, store.Rate, "k", 2)
			c.want(t, store.Grant, "k", 3)
		})
	}
}

func TestAReplicaIsNamedAsOne(t *testing.T) {
	replica := redistest.Start(t, redisrig.StartSingle, redisrig.Options{Replicas: 1}).Servers[1]
	storetest.WantFault(t, newCounter(t, store.Options{URL: "redis://" + replica.Addr}).try(store.Rate, "k").Err, fault.Unavailable, "is a replica")
}

func TestAWrongKindOfServerIsNamed(t *testing.T) {
	single, sentinel := redistest.Shared(t, "single").Rig.Servers[0].Addr, redistest.Shared(t, "sentinel").Rig.Sentinels[0].Addr
	for url, mention := range map[string]string{
		"redis://" + sentinel:                                "add ?master_name=",
		"redis://" + sentinel + "?master_name=other":         `Sentinel of "other"`,
		"redis://" + single + "?master_name=sluice":          `Sentinel of "sluice"`,
		"redis://" + single + "?addr=localhost" + single[9:]: "not part of a Cluster",
	} {
		storetest.WantFault(t, newCounter(t, store.Options{URL: url}).try(store.Rate, "k").Err, fault.Misconfigured, mention)
	}
}
