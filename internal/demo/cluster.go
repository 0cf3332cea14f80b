package main

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/sluice/sluice/internal/redisrig"
)

// formingTime is about how long a Cluster takes to form.
const formingTime = 3 * time.Second

// startCluster gives up soon after ctx ends. Ctrl-C stops the servers too, and
// the rig would wait long for them.
func startCluster(ctx context.Context) (*redisrig.Rig, error) {
	logging.Disable()
	type outcome struct {
		cluster *redisrig.Rig
		err     error
	}
	started := make(chan outcome, 1)
	go func() {
		cluster, err := redisrig.StartCluster(redisrig.Options{Replicas: 1})
		started <- outcome{cluster, err}
	}()
	select {
	case o := <-started:
		return o.cluster, o.err
	case <-ctx.Done():
	}
	// A signal to this process alone leaves the servers running, for the caller to close.
	select {
	case o := <-started:
		return o.cluster, o.err
	case <-time.After(formingTime):
		return nil, ctx.Err()
	}
}
