package main

import (
	"math/rand/v2"
	"strconv"
	"time"
)

type workload struct {
	callers int
	keys    int
	// hold is how long a lock is kept.
	hold time.Duration
}

var contests = []contest{
	{"Checks, 64 callers, 10,000 keys", workload{callers: 64, keys: 10_000}, clientChecks, redisRate},
	{"Checks, 256 callers, 10,000 keys", workload{callers: 256, keys: 10_000}, clientChecks, redisRate},
	{"Checks, 64 callers, 300 keys with full logs", workload{callers: 64, keys: 300}, clientChecks, redisRate},
	{"Checks, 64 callers, one key", workload{callers: 64, keys: 1}, clientChecks, redisRate},
	{"Checks, a lone caller", workload{callers: 1, keys: 10_000}, clientChecks, redisRate},
	{"Checks over HTTP, 64 callers, 10,000 keys", workload{callers: 64, keys: 10_000}, httpChecks, redisRate},
	{"Lock and release, 64 callers, a name each", workload{callers: 64, keys: 64}, clientLocks, plainRedsync},
	{"Lock and release, a lone caller", workload{callers: 1, keys: 1}, clientLocks, plainRedsync},
	{"Lock and release, 16 callers, one name held 100 µs", workload{callers: 16, keys: 1, hold: 100 * time.Microsecond}, clientLocks, plainRedsync},
}

type keySet []string

func (w workload) keySet() keySet {
	keys := make(keySet, w.keys)
	for i := range keys {
		keys[i] = "user-" + strconv.Itoa(i)
	}
	return keys
}

func (k keySet) random() string { return k[rand.IntN(len(k))] }

func (k keySet) of(caller int) string { return k[caller%len(k)] }
