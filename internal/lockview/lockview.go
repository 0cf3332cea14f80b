// Package lockview is the JSON form of locks, for the HTTP API and the command line.
package lockview

import (
	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/pkg/fault"
)

// Holder never has the lease.
type Holder struct {
	Owner       string `json:"owner"`
	Token       int64  `json:"token"`
	ExpiresInMs int64  `json:"expires_in_ms"`
}

// NewHolders never returns nil.
func NewHolders(from []fault.Holder) []Holder {
	holders := make([]Holder, len(from))
	for i, h := range from {
		holders[i] = Holder{h.Owner, h.Token, duration.CeilMillis(h.ExpiresIn)}
	}
	return holders
}

// Lock is the state of one name.
type Lock struct {
	Name    string   `json:"name"`
	Holders []Holder `json:"holders"`
	Waiters int64    `json:"waiters"`
}

// NewLock builds a Lock.
func NewLock(name string, holders []fault.Holder, waiters int64) Lock {
	return Lock{name, NewHolders(holders), waiters}
}

// List is a page of locks. The last has no cursor.
type List struct {
	Locks  []Lock `json:"locks"`
	Cursor string `json:"cursor,omitempty"`
}

// Break says who lost a lock.
type Break struct {
	Broken  bool     `json:"broken"`
	Holders []Holder `json:"holders"`
}

// NewBreak builds a Break.
func NewBreak(holders []fault.Holder) Break { return Break{len(holders) > 0, NewHolders(holders)} }
