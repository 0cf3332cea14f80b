//go:build faults

package history

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"
)

// TestLongLeasesOutlastAnEmptyRestart keeps one app from renewing. A renewal would
// tell it of its loss within the default grace, and hide a block that was missing.
func TestLongLeasesOutlastAnEmptyRestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1).withSidecars()
	long := func(dice *rand.Rand) (claim, time.Duration) {
		return claim{permits: anyPermits(dice), ttl: 6 * restartGrace}, 3 * restartGrace
	}
	unheard := fault{"a primary restarts empty while an app is silent", func(w *world) {
		w.gags[0].Lock()
		defer w.gags[0].Unlock()
		w.restartPrimaryEmpty()
		time.Sleep(2 * time.Second)
	}}
	for _, violation := range w.runEpoch(func() {
		time.Sleep(4 * time.Second)
		w.strike(unheard)
	}, duels(100*time.Millisecond, long)) {
		t.Errorf("seed %d: %v", w.seed, violation)
	}
}

// gag holds back what an app sends to its sidecar, while it is locked.
type gag struct{ sync.RWMutex }

func (g *gag) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return gaggedConn{conn, g}, nil
}

type gaggedConn struct {
	net.Conn
	gag *gag
}

func (c gaggedConn) Write(p []byte) (int, error) {
	c.gag.RLock()
	defer c.gag.RUnlock()
	return c.Conn.Write(p)
}
