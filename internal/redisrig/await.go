package redisrig

import (
	"context"
	"fmt"
	"time"
)

const (
	// patience bounds each operation on a rig. It leaves room for a Cluster to
	// refuse a failover and be asked again, on a busy machine.
	patience     = 45 * time.Second
	pollInterval = 10 * time.Millisecond
)

func withPatience() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), patience)
}

// await polls until check returns nil. If ctx ends first, it reports what
// check last complained of.
func await(ctx context.Context, what string, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		case <-time.After(pollInterval):
		}
	}
}
