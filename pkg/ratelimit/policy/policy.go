// Package policy reads the policy file, follows its changes, and finds the limits
// that apply to a key.
package policy

import (
	"time"

	"github.com/sluice/sluice/internal/duration"
)

// The bounds of a limit, in a policy or inline.
const (
	MinWindow = 10 * time.Millisecond
	MaxWindow = 366 * duration.Day
	MaxUnits  = 1_000_000_000_000
	MaxTiers  = 16
)

// Tier allows Limit units in any span of Window, which is whole milliseconds.
type Tier struct {
	Limit  int64
	Window time.Duration
}

// Rule is a policy's own limits, a plan or an override.
type Rule struct {
	// Name is the plan's name or the override's key. The policy's own limits have none.
	Name string
	// Tiers have different windows. An unlimited rule has none.
	Tiers []Tier
}

// OnError says what a check gets when Redis can't answer.
type OnError string

// The values of on_error.
const (
	Fail  OnError = "error"
	Deny  OnError = "deny"
	Allow OnError = "allow"
	Local OnError = "local"
)

// Policy is one entry of the file. It never changes.
type Policy struct {
	Name string
	// Namespace is empty for the sidecar's own.
	Namespace string
	OnError   OnError
	Shadow    bool
	BlockFor  time.Duration
	Limits    Rule
	// Plans and Overrides are in file order.
	Plans     []Rule
	Overrides []Rule

	plans    map[string]*Rule
	exact    map[string]*Rule
	patterns []patternRule
}
