package redisrig

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
)

const (
	shardCount = 3
	slotCount  = 16384
)

// StartCluster starts a Cluster of three shards, which takes a node for dead
// after 3 seconds of silence. It needs over 2 seconds: Redis keeps a new
// primary out of service for that long.
func StartCluster(o Options) (*Rig, error) {
	r := &Rig{options: o}
	return r.start(cluster{r})
}

type cluster struct{ *Rig }

func (c cluster) form(ctx context.Context) error {
	for range shardCount * (1 + c.options.Replicas) {
		_, err := c.addDataServer(ctx, append(
			c.options.hurried("cluster-node-timeout 3000", "cluster-replica-validity-factor 0"),
			"cluster-enabled yes",
			"cluster-allow-replica-migration no")...)
		if err != nil {
			return err
		}
	}
	primaries, replicas := c.Servers[:shardCount], c.Servers[shardCount:]
	c.URL = c.seedURL(primaries, nil)

	for i, primary := range primaries {
		first, last := i*slotCount/shardCount, (i+1)*slotCount/shardCount-1
		if err := primary.command(ctx, "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(last)); err != nil {
			return err
		}
	}
	if err := c.introduce(ctx); err != nil {
		return err
	}
	for i, replica := range replicas {
		if err := follow(ctx, replica, primaries[i%shardCount]); err != nil {
			return err
		}
	}
	for _, primary := range primaries {
		if err := awaitReplicas(ctx, primary, c.options.Replicas); err != nil {
			return err
		}
	}
	if err := c.awaitAgreement(ctx); err != nil {
		return err
	}
	return c.awaitReplicasAdvertised(ctx)
}

// introduce has every pair of nodes meet, which is quicker than gossip.
func (c cluster) introduce(ctx context.Context) error {
	for i, s := range c.Servers {
		// Distinct epochs spare the nodes from resolving collisions.
		if err := s.command(ctx, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1)); err != nil {
			return err
		}
		for _, peer := range c.Servers[:i] {
			if err := s.command(ctx, "CLUSTER", "MEET", peer.Host.IP, peer.port.String(), peer.busPort.String()); err != nil {
				return err
			}
		}
	}
	return nil
}

func follow(ctx context.Context, replica, primary *Server) error {
	view, err := readView(ctx, primary)
	if err != nil {
		return err
	}
	// The command fails until the handshake between the two is over.
	return await(ctx, replica.Addr+" to meet "+primary.Addr, func() error {
		return replica.command(ctx, "CLUSTER", "REPLICATE", view.self.id)
	})
}

func (c cluster) primaries(ctx context.Context) ([]*Server, error) {
	return keepPrimaries(ctx, c.Servers)
}

func (c cluster) slotOf(ctx context.Context, key string) (int, error) {
	servers := live(c.Servers)
	if len(servers) == 0 {
		return 0, errNoPrimary
	}
	slot, err := servers[0].Client.ClusterKeySlot(ctx, key).Result()
	return int(slot), err
}

func (c cluster) primaryFor(ctx context.Context, key string) (*Server, error) {
	slot, err := c.slotOf(ctx, key)
	if err != nil {
		return nil, err
	}
	var owner *Server
	newestEpoch := -1
	for _, s := range live(c.Servers) {
		view, err := readView(ctx, s)
		if err != nil {
			return nil, err
		}
		// A deposed primary claims its slots until it hears of its successor.
		if view.self.owns(slot) && view.self.epoch > newestEpoch {
			owner, newestEpoch = s, view.self.epoch
		}
	}
	if owner == nil {
		return nil, fmt.Errorf("slot %d: %w", slot, errNoPrimary)
	}
	return owner, nil
}

func (c cluster) failover(ctx context.Context, primary *Server) (*Server, error) {
	// Redis drops a manual failover after 5 seconds, as happens when the other
	// primaries voted on this shard too recently to vote again.
	const askAgainAfter = 5500 * time.Millisecond

	replicas, err := c.replicasOf(ctx, primary)
	if err != nil {
		return nil, err
	}
	if len(replicas) == 0 {
		return nil, fmt.Errorf("%s lost its replicas", primary.Addr)
	}
	successor := replicas[0]
	var asked time.Time
	err = await(ctx, successor.Addr+" to take over", func() error {
		if promoted, err := keepPrimaries(ctx, replicas[:1]); err != nil || len(promoted) > 0 {
			return err
		}
		if time.Since(asked) > askAgainAfter {
			if err := successor.command(ctx, "CLUSTER", "FAILOVER"); err != nil {
				return err
			}
			asked = time.Now()
		}
		return errors.New("it is still a replica")
	})
	if err != nil {
		return nil, err
	}
	return successor, c.awaitAgreement(ctx)
}
