package redisrig

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// clusterView is what one node believes, from CLUSTER NODES.
type clusterView struct {
	self  clusterNode
	nodes map[string]clusterNode // by id
}

type clusterNode struct {
	id        string
	primaryID string // "-" for a primary
	epoch     int
	healthy   bool
	slots     []slotRange
}

type slotRange struct{ first, last int }

func (n clusterNode) owns(slot int) bool {
	return slices.ContainsFunc(n.slots, func(r slotRange) bool { return r.first <= slot && slot <= r.last })
}

func readView(ctx context.Context, s *Server) (clusterView, error) {
	text, err := s.Client.ClusterNodes(ctx).Result()
	if err != nil {
		return clusterView{}, fmt.Errorf("CLUSTER NODES on %s: %w", s.Addr, err)
	}
	view := clusterView{nodes: map[string]clusterNode{}}
	for line := range strings.Lines(text) {
		// id, address, flags, primary, ping sent, pong received, epoch, link, slots...
		fields := strings.Fields(line)
		if len(fields) < 8 {
			return clusterView{}, fmt.Errorf("CLUSTER NODES on %s: short line %q", s.Addr, line)
		}
		flags := fields[2]
		node := clusterNode{
			id:        fields[0],
			primaryID: fields[3],
			healthy:   fields[7] == "connected" && !strings.Contains(flags, "fail"),
			slots:     parseSlots(fields[8:]),
		}
		if node.epoch, err = strconv.Atoi(fields[6]); err != nil {
			return clusterView{}, fmt.Errorf("CLUSTER NODES on %s: %w", s.Addr, err)
		}
		view.nodes[node.id] = node
		if strings.Contains(flags, "myself") {
			view.self = node
		}
	}
	return view, nil
}

// parseSlots reads "7" and "0-5460", and skips the marks of a slot on the move.
func parseSlots(fields []string) []slotRange {
	var ranges []slotRange
	for _, field := range fields {
		var r slotRange
		switch found, _ := fmt.Sscanf(field, "%d-%d", &r.first, &r.last); found {
		case 1:
			ranges = append(ranges, slotRange{r.first, r.first})
		case 2:
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// awaitAgreement returns once every live node is in service and sees each of
// the others as that one sees itself.
func (c cluster) awaitAgreement(ctx context.Context) error {
	return await(ctx, "the Cluster to agree", func() error {
		views := map[*Server]clusterView{}
		for _, s := range live(c.Servers) {
			info, err := s.Client.ClusterInfo(ctx).Result()
			if err != nil {
				return err
			}
			if !strings.Contains(info, "cluster_state:ok") {
				return fmt.Errorf("%s says the Cluster is down", s.Addr)
			}
			if views[s], err = readView(ctx, s); err != nil {
				return err
			}
		}
		for observer, view := range views {
			for subject, own := range views {
				seen := view.nodes[own.self.id]
				if !seen.healthy || seen.primaryID != own.self.primaryID || !slices.Equal(seen.slots, own.self.slots) {
					return fmt.Errorf("%s sees %s as %+v, not %+v", observer.Addr, subject.Addr, seen, own.self)
				}
			}
		}
		return nil
	})
}

// awaitReplicasAdvertised returns once clients can discover every replica.
// CLUSTER SLOTS leaves one out until gossip shows that it has received data.
func (c cluster) awaitReplicasAdvertised(ctx context.Context) error {
	return await(ctx, "CLUSTER SLOTS to list the replicas", func() error {
		for _, s := range c.Servers {
			ranges, err := s.Client.ClusterSlots(ctx).Result() //nolint:staticcheck // Clients still discover nodes with it.
			if err != nil {
				return err
			}
			for _, r := range ranges {
				if len(r.Nodes) != 1+c.options.Replicas {
					return fmt.Errorf("%s lists %d nodes for slot %d", s.Addr, len(r.Nodes), r.Start)
				}
			}
		}
		return nil
	})
}
