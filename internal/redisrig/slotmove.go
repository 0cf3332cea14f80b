package redisrig

import (
	"context"
	"errors"
	"slices"
	"strconv"
)

// SlotMove is a Cluster slot on its way from one primary to another.
type SlotMove struct {
	Slot     int
	From, To *Server

	cluster cluster
	toID    string
}

// BeginSlotMove marks key's slot as moving to another primary. From then on,
// its owner answers ASK for each key of the slot that it does not hold.
func (r *Rig) BeginSlotMove(key string) (*SlotMove, error) {
	c, ok := r.topology.(cluster)
	if !ok {
		return nil, errors.New("a slot move needs a Cluster")
	}
	ctx, cancel := r.options.withPatience()
	defer cancel()
	m, err := c.planMove(ctx, key)
	if err != nil {
		return nil, err
	}
	fromView, err := readView(ctx, m.From)
	if err != nil {
		return nil, err
	}
	if err := m.setSlot(ctx, m.To, "IMPORTING", fromView.self.id); err != nil {
		return nil, err
	}
	if err := m.setSlot(ctx, m.From, "MIGRATING", m.toID); err != nil {
		return nil, err
	}
	return m, nil
}

func (c cluster) planMove(ctx context.Context, key string) (_ *SlotMove, err error) {
	m := &SlotMove{cluster: c}
	if m.Slot, err = c.slotOf(ctx, key); err != nil {
		return nil, err
	}
	if m.From, err = c.primaryFor(ctx, key); err != nil {
		return nil, err
	}
	primaries, err := c.primaries(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(primaries, func(s *Server) bool { return s != m.From })
	if i < 0 {
		return nil, errors.New("no other live primary to move the slot to")
	}
	m.To = primaries[i]
	toView, err := readView(ctx, m.To)
	if err != nil {
		return nil, err
	}
	m.toID = toView.self.id
	return m, nil
}

// MoveKeys migrates all the slot's keys and leaves the move open.
func (m *SlotMove) MoveKeys() error {
	const keysPerCall, timeoutMillis = 1000, "5000"
	ctx, cancel := m.cluster.options.withPatience()
	defer cancel()
	migrate := []string{"MIGRATE", m.To.Host.IP, m.To.port.String(), "", "0", timeoutMillis}
	if password := m.cluster.options.Password; password != "" {
		migrate = append(migrate, "AUTH", password)
	}
	for {
		keys, err := m.From.Client.ClusterGetKeysInSlot(ctx, m.Slot, keysPerCall).Result()
		if err != nil || len(keys) == 0 {
			return err
		}
		if err := m.From.command(ctx, slices.Concat(migrate, []string{"KEYS"}, keys)...); err != nil {
			return err
		}
	}
}

// Finish migrates any keys that remain and hands the slot over. It returns once
// every live node agrees; the old owner then answers MOVED.
func (m *SlotMove) Finish() error {
	if err := m.MoveKeys(); err != nil {
		return err
	}
	ctx, cancel := m.cluster.options.withPatience()
	defer cancel()
	// The new owner first, or the two would redirect to each other.
	for _, s := range []*Server{m.To, m.From} {
		if err := m.setSlot(ctx, s, "NODE", m.toID); err != nil {
			return err
		}
	}
	return m.cluster.awaitAgreement(ctx)
}

func (m *SlotMove) setSlot(ctx context.Context, s *Server, state, nodeID string) error {
	return s.command(ctx, "CLUSTER", "SETSLOT", strconv.Itoa(m.Slot), state, nodeID)
}
