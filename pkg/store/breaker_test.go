package store_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

// failsAtOnce reports whether a rate call has failed by the time that Start returns.
func (c counter) failsAtOnce(t *testing.T, name string) bool {
	replies := c.start(c.call(store.Rate, name))
	if len(replies) == 0 {
		<-replies
		return false
	}
	reply := <-replies
	if reply.Err != nil {
		storetest.WantFault(t, reply.Err, fault.Unavailable)
	}
	return reply.Err != nil && !reply.InDoubt
}

func TestRateCallsFailAtOnceUntilRedisIsBack(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	server := rig.Servers[0]
	restart := func() {
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	pause := func() { server.Client.Do(t.Context(), "client", "pause", time.Hour.Milliseconds(), "write") }
	unpause := func() { server.Client.ClientUnpause(t.Context()) }
	for name, outage := range map[string]struct{ begin, end func() }{"frozen": {server.Freeze, server.Thaw}, "killed": {server.Kill, restart}, "paused": {pause, unpause}} {
		options := store.Options{URL: rig.URL, Timeout: 300 * time.Millisecond}
		running := newCounter(t, options)
		redistest.Eventually(t, "a first call", func() bool { return running.try(store.Rate, "k").Err == nil })
		outage.begin()
		stores := []counter{running, newCounter(t, options)}
		for _, c := range stores {
			redistest.Eventually(t, name+": a quick failure", func() bool { return c.failsAtOnce(t, "k") })
		}
		outage.end()
		for _, c := range stores {
			redistest.Eventually(t, name+": Redis to be used again", func() bool { return c.try(store.Rate, "k").Err == nil })
		}
	}
}

func TestOtherShardsDoNotFailAtOnce(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartCluster, redisrig.Options{})
	c := newCounter(t, store.Options{URL: rig.URL, Timeout: 2 * time.Second})
	nameOn := map[*redisrig.Server]string{}
	for i := 0; len(nameOn) < 3; i++ {
		primary, err := rig.PrimaryFor(c.LockKey(strconv.Itoa(i)))
		if err != nil {
			t.Fatal(err)
		}
		nameOn[primary] = strconv.Itoa(i)
	}
	<-c.Tried()
	rig.Servers[0].Freeze()
	redistest.Eventually(t, "a quick failure", func() bool { return c.failsAtOnce(t, nameOn[rig.Servers[0]]) })
	for _, server := range rig.Servers[1:] {
		c.want(t, store.Rate, nameOn[server], 1)
	}
}

func TestARateCallIsNotSentAgainToAServerThatIsFull(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	c, redis := newCounter(t, store.Options{URL: rig.URL}), rig.Servers[0].Client
	c.want(t, store.Rate, "k", 1)
	redis.ConfigSet(t.Context(), "maxmemory", "1")
	storetest.WantFault(t, c.try(store.Rate, "k").Err, fault.Unavailable, "OOM")
	if errors := redis.InfoMap(t.Context(), "errorstats").Item("Errorstats", "errorstat_OOM"); errors != "count=1" {
		t.Errorf("Redis refused it with %s", errors)
	}
}
