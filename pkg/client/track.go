package client

import (
	pb "github.com/sluice/sluice/api/sluice/v1"
)

// minTTLMillis is the least by which a lease can be extended.
const minTTLMillis = int64(100)

// track reports false if the client is closed.
func (c *Client) track(l *Lease, stands bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leases != nil {
		c.leases[l] = stands
	}
	return c.leases != nil
}

func (c *Client) untrack(l *Lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.leases, l)
}

// Leases returns the leases that this client holds now.
func (c *Client) Leases() []*Lease { return c.tracked(true) }

func (c *Client) tracked(standing bool) (leases []*Lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for l, stands := range c.leases {
		if stands == standing {
			leases = append(leases, l)
		}
	}
	return leases
}

// connected tells a new sidecar which leases to release if this app dies.
func (c *Client) connected() {
	for _, l := range c.Leases() {
		l.renewNow()
	}
	for _, lost := range c.tracked(false) {
		c.link.chore(&pb.Call{Request: &pb.Call_Extend{Extend: &pb.ExtendRequest{Lease: lost.grant.Lease, TtlMs: new(minTTLMillis)}}})
	}
}

// broken has Redis say which of the leases on the name still stand. No name means any.
func (c *Client) broken(name string) {
	c.breaks.Add(1)
	for _, l := range c.Leases() {
		if name == "" || l.has(name) {
			l.renewNow()
		}
	}
}
