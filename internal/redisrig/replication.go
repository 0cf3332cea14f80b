package redisrig

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// addReplicatedPrimary launches a primary and its replicas, outside a Cluster.
func (r *Rig) addReplicatedPrimary(ctx context.Context) (*Server, error) {
	primary, err := r.addDataServer(ctx)
	if err != nil {
		return nil, err
	}
	for range r.options.Replicas {
		if _, err := r.addDataServer(ctx, "replicaof "+primary.Host.IP+" "+primary.port.String()); err != nil {
			return nil, err
		}
	}
	return primary, awaitReplicas(ctx, primary, r.options.Replicas)
}

func (r *Rig) replicasOf(ctx context.Context, primary *Server) ([]*Server, error) {
	var replicas []*Server
	for _, s := range live(r.Servers) {
		info, err := s.info(ctx, "replication")
		if err != nil {
			return nil, err
		}
		if info["master_port"] == primary.port.String() {
			replicas = append(replicas, s)
		}
	}
	return replicas, nil
}

// keepPrimaries returns the live servers that take themselves for primaries.
func keepPrimaries(ctx context.Context, servers []*Server) ([]*Server, error) {
	var primaries []*Server
	for _, s := range live(servers) {
		info, err := s.info(ctx, "replication")
		if err != nil {
			return nil, err
		}
		if info["role"] == "master" {
			primaries = append(primaries, s)
		}
	}
	return primaries, nil
}

// awaitReplicas returns once count replicas confirm a write. INFO is not
// enough: it calls a replica online up to a second before writes flow to it.
func awaitReplicas(ctx context.Context, primary *Server, count int) error {
	if count == 0 {
		return nil
	}
	// Loading and deleting a function is a write that needs no slot and leaves
	// nothing behind.
	const library = "#!lua name=redisrig\nredis.register_function('redisrig', function() end)"
	const limit = 50 * time.Millisecond
	return await(ctx, "the replicas of "+primary.Addr, func() error {
		var wait *redis.Cmd
		_, err := primary.Client.Pipelined(ctx, func(p redis.Pipeliner) error {
			p.FunctionLoadReplace(ctx, library)
			p.FunctionDelete(ctx, "redisrig")
			wait = p.Do(ctx, "WAIT", count, limit.Milliseconds())
			return nil
		})
		if err != nil {
			return err
		}
		if confirmed, _ := wait.Int(); confirmed < count {
			return fmt.Errorf("%d of %d confirmed a write", confirmed, count)
		}
		return nil
	})
}
