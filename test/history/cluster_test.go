//go:build faults

package history

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redisrig"
)

type shard struct{ primary, replica *redisrig.Server }

func (w *world) anyShard() shard { return w.shardOf(lockKey(pick(w.dice, busyNames...))) }

func (w *world) shardOf(key string) (s shard) {
	await(w.t, "the shard of "+key, func() error {
		primary, err := w.cluster.PrimaryFor(key)
		if err != nil {
			return err
		}
		replicas, err := w.cluster.ReplicasOf(primary)
		if len(replicas) != 1 {
			return errors.Join(err, fmt.Errorf("%s has %d replicas", primary.Addr, len(replicas)))
		}
		s = shard{primary, replicas[0]}
		return nil
	})
	return s
}

func (w *world) awaitPromotion(s shard) {
	await(w.t, "a promotion", func() error { return w.isPromoted(s) })
}

func (w *world) isPromoted(s shard) error {
	info, err := s.replica.Client.Info(w.t.Context(), "replication").Result()
	if err == nil && !strings.Contains(info, "role:master") {
		return errors.New(s.replica.Addr + " is still a replica")
	}
	return err
}

// awaitHealed returns once all nodes agree, suspect nobody, and replicate.
func (w *world) awaitHealed() {
	await(w.t, "the Cluster to heal", func() error {
		var agreed []string
		for _, server := range w.cluster.Servers {
			view, err := w.healthyView(server)
			if err != nil {
				return err
			}
			if agreed != nil && !slices.Equal(view, agreed) {
				return fmt.Errorf("%s sees %q, but another %q", server.Addr, view, agreed)
			}
			agreed = view
		}
		primaries, err := w.cluster.Primaries()
		for _, primary := range primaries {
			err = errors.Join(err, w.replicates(primary))
		}
		return err
	})
}

// healthyView has each node's address, primary and slots.
func (w *world) healthyView(server *redisrig.Server) (view []string, err error) {
	info, err := server.Client.ClusterInfo(w.t.Context()).Result()
	if err != nil || !strings.Contains(info, "cluster_state:ok") {
		return nil, errors.Join(err, errors.New(server.Addr+" is out of service"))
	}
	nodes, err := server.Client.ClusterNodes(w.t.Context()).Result()
	for line := range strings.Lines(nodes) {
		// id, address, flags, primary, ping sent, pong received, epoch, link, slots...
		fields := strings.Fields(line)
		if strings.Contains(fields[2], "fail") || fields[7] != "connected" {
			return nil, fmt.Errorf("%s sees %s", server.Addr, line)
		}
		addr, _, _ := strings.Cut(fields[1], "@")
		view = append(view, fmt.Sprint(addr, " ", fields[3], fields[8:]))
	}
	slices.Sort(view)
	return view, err
}

// replicates has the replica confirm a write that needs no slot. INFO calls it online too early.
func (w *world) replicates(primary *redisrig.Server) error {
	ctx := w.t.Context()
	wait := redis.NewIntCmd(ctx, "WAIT", 1, 200)
	_, err := primary.Client.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.FunctionLoadReplace(ctx, "#!lua name=history\nredis.register_function('history', function() end)")
		p.FunctionDelete(ctx, "history")
		return p.Process(ctx, wait)
	})
	if err == nil && wait.Val() == 0 {
		return errors.New("no replica confirms the writes of " + primary.Addr)
	}
	return err
}
