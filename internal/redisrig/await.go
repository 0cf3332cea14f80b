package redisrig

import (
	"context"
	"fmt"
	"time"
)

const (
	// patience bounds each operation on a rig. It leaves room for a Cluster to
	// refuse a failover and be asked again, on a busy machine.
	patience = 45 * time.Second
	// slowPatience does the same under Redis's default timers.
	slowPatience = 3 * time.Minute

	firstPause, longestPause = 10 * time.Millisecond, 100 * time.Millisecond
)

func (o Options) withPatience() (context.Context, context.CancelFunc) {
	if o.DefaultTimers {
		return context.WithTimeout(context.Background(), slowPatience)
	}
	return context.WithTimeout(context.Background(), patience)
}

// await polls until check returns nil. If ctx ends first, it reports what
// check last complained of.
func await(ctx context.Context, what string, check func() error) error {
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		case <-time.After(min(max(firstPause, time.Since(began)/50), longestPause)):
		}
	}
}

// hurried returns lines of configuration that shorten Redis's timers, if they are wanted.
func (o Options) hurried(config ...string) []string {
	if o.DefaultTimers {
		return nil
	}
	return config
}
