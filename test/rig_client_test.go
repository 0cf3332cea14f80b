package test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

// client returns a Go client that waits out a restart of its sidecar.
func (s *sidecar) client(t *testing.T, options ...client.Option) *client.Client {
	t.Helper()
	c, err := client.New(append([]client.Option{client.WithAddr(s.GRPC), client.WithTimeout(patience)}, options...)...)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

const (
	// appLockVariable turns the test binary into an app that holds the lock it names.
	appLockVariable = "SLUICE_TEST_APP_LOCK"
	appHolds        = "holding the lock"
)

// startApp returns once another process holds the lock, through the Go client, with a TTL of an hour.
func (s *sidecar) startApp(t *testing.T, name string) *program {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	app := startProgram(t, self, []string{appLockVariable + "=" + name, "SLUICE_GRPC_ADDR=" + s.GRPC})
	app.awaitOutput(t, appHolds)
	return app
}

// runApp returns only if it loses the lock.
func runApp(name string) error {
	c, err := client.New(client.WithTimeout(patience))
	if err != nil {
		return err
	}
	return c.WithLock(context.Background(), name, func(ctx context.Context, _ int64) error {
		fmt.Println(appHolds)
		<-ctx.Done()
		return context.Cause(ctx)
	}, client.TTL(time.Hour))
}
