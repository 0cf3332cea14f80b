//go:build faults

package history

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/sidecarrig"
	"github.com/sluice/sluice/pkg/client"
)

const (
	appCount = 3
	// restartGrace is the sidecar's default.
	restartGrace = 10 * time.Second
)

// world is a Cluster with replicas, and the apps that use it.
type world struct {
	t       *testing.T
	seed    uint64
	dice    *rand.Rand // for the faults alone, so that a seed repeats them
	began   time.Time
	cluster *redisrig.Rig
	lockers []locker
	// With plain redsync, there are no sidecars and no clients.
	sidecars []*sidecarrig.Sidecar
	clients  []*client.Client
	gags     [appCount]gag

	epoch   *epoch
	checker LockChecker
	tally   tally
}

func newWorld(t *testing.T, seed uint64) *world {
	return &world{
		t: t, seed: seed, dice: rand.New(rand.NewPCG(seed, 0)), began: time.Now(), tally: newTally(),
		cluster: redistest.Start(t, redisrig.StartCluster, redisrig.Options{Replicas: 1}),
	}
}

func (w *world) now() time.Duration { return time.Since(w.began) }

// withSidecars gives each app a sidecar of its own.
func (w *world) withSidecars(flags ...string) *world {
	dir := w.t.TempDir()
	for i := range appCount {
		addr := "unix:" + filepath.Join(dir, fmt.Sprint(i))
		sidecar, err := sidecarrig.Start(binary, append([]string{"--redis", w.cluster.URL, "--grpc-addr", addr}, flags...)...)
		must(w.t, err)
		w.sidecars = append(w.sidecars, sidecar)
		w.t.Cleanup(func() {
			w.sidecars[i].Kill()
			if w.t.Failed() {
				lines := strings.Split(w.sidecars[i].Log(), "\n")
				w.t.Logf("sidecar %d last logged:\n%s", i, strings.Join(lines[max(len(lines)-10, 0):], "\n"))
			}
		})
		c, err := client.New(client.WithAddr(addr), client.WithDialer(w.gags[i].dial))
		must(w.t, err)
		w.t.Cleanup(func() { _ = c.Close() })
		w.clients, w.lockers = append(w.clients, c), append(w.lockers, sluiceLocker{c})
	}
	return w
}

func pick[T any](dice *rand.Rand, from ...T) T { return from[dice.IntN(len(from))] }

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least)))
}
