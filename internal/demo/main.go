// Command demo shows two sidecars sharing a lock and a limit on a local Redis
// Cluster. It fails if a reply is not what its story says.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/sluice/sluice/internal/sidecarrig"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if len(args) != 1 {
		fmt.Fprintln(os.Stderr, `demo: give the path of the sidecar binary, as "make demo" does`)
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	switch err := show(ctx, args[0]); {
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "demo: interrupted; the servers are stopped")
		return exitInterrupted
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		return exitFailure
	}
	fmt.Println("\nAll as promised. The sidecars and the Cluster are stopped.")
	return 0
}

func show(ctx context.Context, binary string) error {
	// The rig's files go in here, so that they are removed even if it never returns.
	dir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Setenv("TMPDIR", dir); err != nil {
		return err
	}

	fmt.Println("Starting a Redis Cluster of three shards, each with a replica.")
	cluster, err := startCluster(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()

	var sidecars []sidecar
	for _, name := range []string{"A", "B"} {
		// A Cluster this new has no earlier locks to have lost, so it needs no grace.
		process, err := sidecarrig.Start(binary, "--redis="+cluster.URL, "--restart-grace=0", "--redis-timeout=5s")
		if err != nil {
			return err
		}
		defer process.Stop()
		fmt.Printf("Sidecar %s listens on %s.\n", name, process.HTTP)
		sidecars = append(sidecars, sidecar{name, process.HTTP})
	}
	if err := shareALock(ctx, sidecars[0], sidecars[1]); err != nil {
		return err
	}
	return shareALimit(ctx, sidecars[0], sidecars[1])
}
