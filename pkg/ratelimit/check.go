package ratelimit

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/pkg/fault"
)

// The bounds of a Check.
const (
	MinWindow = 10 * time.Millisecond
	MaxWindow = 366 * duration.Day
	MaxUnits  = 1_000_000_000_000
)

// Never is the RetryAfter of a cost that is above its limit.
const Never time.Duration = math.MaxInt64

// Check asks whether Cost more units fit within Limit per Window. Usage is kept
// by Key and Window, so a new Limit keeps the history.
type Check struct {
	Key string
	// Limit is required. 0 denies everything.
	Limit *int64
	// Window is rounded up to a whole millisecond.
	Window time.Duration
	// Cost defaults to 1.
	Cost *int64
}

// Decision is the answer to a Check.
type Decision struct {
	Allowed bool
	Limit   int64
	Window  time.Duration
	// Used includes this check's cost, if it was allowed.
	Used      int64
	Remaining int64
	// RetryAfter is how long until a denied check fits, or Never.
	RetryAfter time.Duration
	// Reset is how long until all usage has left the window.
	Reset time.Duration
	// Charge identifies what an allowed check was charged.
	Charge string
}

func (c Check) cost() int64 {
	if c.Cost == nil {
		return 1
	}
	return *c.Cost
}

func (c Check) validate() error {
	if err := text.Required("key", c.Key); err != nil {
		return err
	}
	switch {
	case c.Limit == nil:
		return fault.New(fault.InvalidRequest, "limit is required: give the units allowed in one window, such as 100")
	case *c.Limit < 0 || *c.Limit > MaxUnits:
		return fault.New(fault.InvalidRequest, "limit is %d: give a whole number from 0 to 10^12", *c.Limit)
	case c.cost() < 1 || c.cost() > MaxUnits:
		return fault.New(fault.InvalidRequest, "cost is %d: give a whole number from 1 to 10^12", c.cost())
	case c.Window == 0:
		return fault.New(fault.InvalidRequest, `window is required: give a duration of at least %s, such as "1m"`, MinWindow)
	}
	return duration.Within("window", c.Window, MinWindow, MaxWindow)
}
