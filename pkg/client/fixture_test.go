package client_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/sidecar"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/store"
)

func TestMain(m *testing.M) { redistest.Main(m) }

// long is a TTL that no test outlasts.
var long = client.TTL(time.Hour)

// fixture is an in-process sidecar that can be restarted at the same address.
type fixture struct {
	t       *testing.T
	config  sidecar.Config
	running *sidecar.Sidecar
}

func newFixture(t *testing.T, o store.Options) *fixture {
	f := &fixture{t: t, config: sidecar.Config{
		Store: storetest.Options(t, o),
		Addrs: sidecar.Addrs{HTTP: "127.0.0.1:0", GRPC: newSocket(t), Ops: "127.0.0.1:0"},
	}}
	f.start()
	return f
}

func newSocket(t *testing.T) string {
	dir, err := os.MkdirTemp("", "sluice") //nolint:usetesting // t.TempDir's path can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return "unix:" + filepath.Join(dir, "grpc")
}

func (f *fixture) start() {
	f.running = must(sidecar.Start(f.config))
	f.t.Cleanup(f.running.Stop)
}

func (f *fixture) client(options ...client.Option) *client.Client {
	return newClient(f.t, append([]client.Option{client.WithAddr(f.config.GRPC), client.WithTimeout(storetest.Patience)}, options...)...)
}

func newClient(t *testing.T, options ...client.Option) *client.Client {
	c := must(client.New(options...))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func awaitState(t *testing.T, c *client.Client, name string, holders int, waiters int64) {
	t.Helper()
	redistest.Eventually(t, fmt.Sprintf("%d holders and %d waiters", holders, waiters), func() bool {
		state, err := c.Inspect(t.Context(), name)
		return err == nil && len(state.Holders) == holders && state.Waiters == waiters
	})
}

// awaitRenewals returns when the lock's deadline has moved on this many times.
func awaitRenewals(t *testing.T, c *client.Client, name string, count int) {
	t.Helper()
	left := time.Duration(math.MaxInt64)
	redistest.Eventually(t, "renewals", func() bool {
		holders := must(c.Inspect(t.Context(), name)).Holders
		if len(holders) == 0 {
			t.Fatal("the lock is free")
		}
		if holders[0].ExpiresIn > left {
			count--
		}
		left = holders[0].ExpiresIn
		return count == 0
	})
}
