package main

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/sidecarrig"
	"github.com/sluice/sluice/pkg/client"
)

type store struct {
	name     string
	start    func(redisrig.Options) (*redisrig.Rig, error)
	replicas int
}

var stores = []store{
	{"One server", redisrig.StartSingle, 0},
	{"Cluster of 3 shards with a replica each", redisrig.StartCluster, 1},
}

// arena is what the contenders share.
type arena struct {
	rig     *redisrig.Rig
	version string
	sidecar *sidecarrig.Sidecar
	client  *client.Client
}

func openArena(s store, binary string) (_ *arena, err error) {
	a := &arena{}
	defer func() {
		if err != nil {
			a.close()
		}
	}()
	if a.rig, err = s.start(redisrig.Options{Replicas: s.replicas}); err != nil {
		return nil, err
	}
	a.version = "Redis " + a.rig.Servers[0].Client.InfoMap(context.Background(), "server").Item("Server", "redis_version")
	// The grace only delays the first lock on a new server. All else is at its default.
	if a.sidecar, err = sidecarrig.Start(binary, "--redis", a.rig.URL, "--restart-grace=0"); err != nil {
		return nil, err
	}
	a.client, err = client.New(client.WithAddr(a.sidecar.GRPC))
	return a, err
}

func (a *arena) close() {
	if a.client != nil {
		_ = a.client.Close()
	}
	if a.sidecar != nil {
		a.sidecar.Stop()
	}
	if a.rig != nil {
		a.rig.Close()
	}
}

// directClient is what a peer uses: go-redis, with a connection for each caller.
func (a *arena) directClient(callers int) redis.UniversalClient {
	addrs := make([]string, len(a.rig.Servers))
	for i, server := range a.rig.Servers {
		addrs[i] = server.Addr
	}
	return redis.NewUniversalClient(&redis.UniversalOptions{Addrs: addrs, PoolSize: callers, Protocol: 2})
}

func (a *arena) flush(ctx context.Context) error {
	primaries, err := a.rig.Primaries()
	for _, primary := range primaries {
		if err := primary.Client.FlushAll(ctx).Err(); err != nil {
			return err
		}
	}
	return err
}

// redisCPU is in seconds, for all the servers together.
func (a *arena) redisCPU(ctx context.Context) (total float64, err error) {
	for _, server := range a.rig.Servers {
		info := server.Client.InfoMap(ctx, "cpu")
		for _, field := range []string{"used_cpu_sys", "used_cpu_user"} {
			seconds, err := strconv.ParseFloat(info.Item("CPU", field), 64)
			if err != nil {
				return 0, err
			}
			total += seconds
		}
	}
	return total, nil
}
