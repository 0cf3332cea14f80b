package supervise

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// ErrDeadline means that the command was stopped because its deadline was near.
var ErrDeadline = errors.New("the deadline was near")

// Limits say when a command's process group must be gone.
type Limits struct {
	// Grace is the time from SIGTERM to SIGKILL.
	Grace time.Duration
	// Deadline is the latest time for SIGKILL. It is asked often, and may move on.
	Deadline func() time.Time
	// Notice is how long before the deadline SIGTERM comes.
	Notice time.Duration
}

// follow gives the watchdog each new deadline until ctx ends, and calls near once
// there is only the notice left.
func (w *Watchdog) follow(ctx context.Context, limits Limits, near func()) {
	for sent := (time.Time{}); ; {
		deadline := limits.Deadline()
		if !deadline.Equal(sent) {
			w.send(order{Deadline: sharedClock() + time.Until(deadline)}, nil)
			sent = deadline
		}
		left := time.Until(deadline) - limits.Notice
		if left <= 0 {
			near()
			left = limits.Notice
		}
		select {
		case <-time.After(left/4 + time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
}

// sharedClock is the same in all processes, and is never set back.
func sharedClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every system has this clock
	return time.Duration(now.Nano())
}
