package redisrig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// MasterName is the name by which sentinels know the primary.
const MasterName = "sluice"

const (
	sentinelCount  = 3
	sentinelQuorum = 2
)

// StartSentinel starts a primary, its replicas and three sentinels, which take
// a server for dead after 3 seconds of silence.
func StartSentinel(o Options) (*Rig, error) {
	r := &Rig{options: o}
	return r.start(sentinel{r})
}

type sentinel struct{ *Rig }

func (g sentinel) form(ctx context.Context) error {
	primary, err := g.addReplicatedPrimary(ctx)
	if err != nil {
		return err
	}
	config := []string{fmt.Sprintf("sentinel monitor %s %s %s %d", MasterName, primary.Host.IP, primary.port, sentinelQuorum)}
	config = append(config, g.options.hurried(
		fmt.Sprintf("sentinel down-after-milliseconds %s 3000", MasterName),
		fmt.Sprintf("sentinel failover-timeout %s 4000", MasterName))...)
	if g.options.Password != "" {
		config = append(config, fmt.Sprintf("sentinel auth-pass %s %q", MasterName, g.options.Password))
	}
	spec := serverSpec{config: config, args: []string{"--sentinel"}}
	if !g.options.DefaultTimers {
		spec.tune = hurrySentinel
	}
	for range sentinelCount {
		s, err := g.launch(ctx, spec)
		if err != nil {
			return err
		}
		g.Sentinels = append(g.Sentinels, s)
	}
	g.URL = g.seedURL(g.Sentinels, url.Values{"master_name": {MasterName}})
	return g.awaitAgreement(ctx, primary)
}

// hurrySentinel shortens timers that would make discovery take 2 seconds, the
// demotion of an old primary 10 or more, and recovery from a Freeze 30.
func hurrySentinel(ctx context.Context, s *Server) error {
	return s.command(ctx, "SENTINEL", "DEBUG",
		"INFO-PERIOD", "300", "PUBLISH-PERIOD", "300", "ASK-PERIOD", "300", "TILT-PERIOD", "1000")
}

func (g sentinel) primaries(ctx context.Context) ([]*Server, error) {
	sentinels := live(g.Sentinels)
	if len(sentinels) == 0 {
		return keepPrimaries(ctx, g.Servers)
	}
	primary, _, err := g.primarySeenBy(ctx, sentinels[0])
	if err != nil {
		return nil, err
	}
	return keepPrimaries(ctx, []*Server{primary})
}

func (g sentinel) failover(ctx context.Context, primary *Server) (*Server, error) {
	sentinels := live(g.Sentinels)
	if len(sentinels) == 0 {
		return nil, errors.New("no live sentinel")
	}
	leader := sentinels[0]
	var successor *Server
	err := await(ctx, "a failover from "+primary.Addr, func() error {
		current, state, err := g.primarySeenBy(ctx, leader)
		if err != nil {
			return err
		}
		if current != primary {
			successor = current
			return nil
		}
		// A sentinel refuses, or gives up, if its news of the replicas is stale.
		if !strings.Contains(state["flags"], "failover_in_progress") {
			if err := leader.command(ctx, "SENTINEL", "FAILOVER", MasterName); err != nil {
				return err
			}
		}
		return errors.New("it is still the primary")
	})
	if err != nil {
		return nil, err
	}
	return successor, g.awaitAgreement(ctx, successor)
}

// primarySeenBy returns the primary that a sentinel names, and its state.
func (g sentinel) primarySeenBy(ctx context.Context, observer *Server) (*Server, map[string]string, error) {
	cmd := redis.NewMapStringStringCmd(ctx, "SENTINEL", "MASTER", MasterName)
	if err := observer.Client.Process(ctx, cmd); err != nil {
		return nil, nil, fmt.Errorf("SENTINEL MASTER on %s: %w", observer.Addr, err)
	}
	state := cmd.Val()
	addr := net.JoinHostPort(state["ip"], state["port"])
	i := slices.IndexFunc(g.Servers, func(s *Server) bool { return s.Addr == addr })
	if i < 0 {
		return nil, nil, fmt.Errorf("%s names %s, which is not in the rig", observer.Addr, addr)
	}
	return g.Servers[i], state, nil
}

func (g sentinel) awaitAgreement(ctx context.Context, primary *Server) error {
	return await(ctx, "the sentinels to agree on "+primary.Addr, func() error {
		for _, observer := range live(g.Sentinels) {
			if err := g.checkView(ctx, observer, primary); err != nil {
				return fmt.Errorf("sentinel %s: %w", observer.Addr, err)
			}
		}
		return nil
	})
}

// checkView returns nil if observer knows all it needs to replace primary.
func (g sentinel) checkView(ctx context.Context, observer, primary *Server) error {
	named, state, err := g.primarySeenBy(ctx, observer)
	if err != nil {
		return err
	}
	if named != primary || state["flags"] != "master" {
		return fmt.Errorf("names %s, with flags %s", named.Addr, state["flags"])
	}
	if state["num-other-sentinels"] != strconv.Itoa(sentinelCount-1) {
		return fmt.Errorf("knows %s other sentinels", state["num-other-sentinels"])
	}
	cmd := redis.NewMapStringStringSliceCmd(ctx, "SENTINEL", "REPLICAS", MasterName)
	if err := observer.Client.Process(ctx, cmd); err != nil {
		return err
	}
	for _, s := range live(g.Servers) {
		following := slices.ContainsFunc(cmd.Val(), func(replica map[string]string) bool {
			return replica["name"] == s.Addr && replica["flags"] == "slave" &&
				replica["master-port"] == primary.port.String() && replica["master-link-status"] == "ok"
		})
		if s != primary && !following {
			return fmt.Errorf("does not see %s as a healthy replica", s.Addr)
		}
	}
	return nil
}
