package ratelimit

import (
	"hash/maphash"
	"sync/atomic"
)

var hashSeed = maphash.MakeSeed()

// counters count events by key, in fixed memory. Keys that share a counter see
// each other's events too, which only costs them a call to Redis.
type counters struct {
	ofAll atomic.Uint32
	byKey [1 << 14]atomic.Uint32
}

func (c *counters) of(key string) *atomic.Uint32 {
	return &c.byKey[maphash.String(hashSeed, key)%uint64(len(c.byKey))]
}

func (c *counters) add(key string) { c.of(key).Add(1) }

// sum changes with each event on any of the keys.
func (c *counters) sum(d demand) uint32 {
	sum := c.ofAll.Load()
	for _, rows := range d {
		sum += c.of(rows[0].key).Load()
	}
	return sum
}
