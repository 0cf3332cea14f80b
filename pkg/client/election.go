package client

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sluice/sluice/pkg/fault"
)

// Lead campaigns for the leadership called name, and runs lead while it has it.
// If the leadership is lost, lead's context ends, and once lead has returned, Lead
// campaigns again. It returns when ctx ends, or with lead's result when lead
// returns by itself. It waits for a sidecar that has yet to start.
// Give the address at which others reach this instance as Owner.
func (c *Client) Lead(ctx context.Context, name string, lead func(ctx context.Context, token int64) error, options ...LockOption) error {
	if s := settingsOf(options); s.room() != 1 || s.maxWait != nil {
		return fault.New(fault.InvalidRequest, "there is one leader, who waits its turn: give Lead no Shared, Permits or MaxWait")
	}
	warned := false
	for {
		lease, err := c.Lock(ctx, name, options...)
		if ctx.Err() == nil && (errors.Is(err, ErrOverloaded) || errors.Is(err, ErrUnavailable)) {
			if !warned {
				// A wrong address would otherwise look like another's leadership.
				slog.WarnContext(ctx, "Sluice can't take a candidate yet; still campaigning", "name", name, "error", err)
			}
			warned = true
			time.Sleep(askPause)
			continue
		}
		if err != nil {
			return err
		}
		var result error
		deposed := true // until lead has run
		_ = lease.Run(ctx, func(ctx context.Context, token int64) error {
			result = lead(ctx, token)
			deposed = lease.ended() != nil
			return nil
		})
		if !deposed {
			return result
		}
	}
}

// Leader says who leads now. It can be stale by the time that it returns.
func (c *Client) Leader(ctx context.Context, name string) (leader Holder, found bool, err error) {
	state, err := c.Inspect(ctx, name)
	if len(state.Holders) == 0 {
		return Holder{}, false, err
	}
	return state.Holders[0], true, nil
}
