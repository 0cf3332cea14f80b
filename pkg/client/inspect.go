package client

import (
	"context"
	"iter"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/internal/wire"
)

// LockState is what anyone may know about a lock.
type LockState struct {
	Name    string
	Holders []Holder
	Waiters int64
}

func toLockState(r *pb.InspectResponse) LockState {
	return LockState{r.GetName(), wire.ToHolders(r.GetHolders()), r.GetWaiters()}
}

// Inspect says who holds a lock, and how many wait for it.
func (c *Client) Inspect(ctx context.Context, name string) (LockState, error) {
	if err := text.Required("name", name); err != nil {
		return LockState{}, err
	}
	reply, err := c.call(ctx, &pb.Call{Request: &pb.Call_Inspect{Inspect: &pb.InspectRequest{Name: name}}}, idempotent)
	return toLockState(reply.GetInspect()), err
}

// Locks yields the held locks whose names start with prefix, in no order, fetching
// a page at a time. A lock can come twice. An error ends the sequence.
func (c *Client) Locks(ctx context.Context, prefix string) iter.Seq2[LockState, error] {
	return func(yield func(LockState, error) bool) {
		err := text.Optional("prefix", prefix)
		for cursor := ""; err == nil; {
			var reply *pb.Reply
			reply, err = c.call(ctx, &pb.Call{Request: &pb.Call_List{List: &pb.ListRequest{Prefix: prefix, Cursor: cursor}}}, idempotent)
			for _, state := range reply.GetList().GetLocks() {
				if !yield(toLockState(state), nil) {
					return
				}
			}
			if cursor = reply.GetList().GetCursor(); cursor == "" && err == nil {
				return
			}
		}
		yield(LockState{}, err)
	}
}

// Break takes a lock from its holders, and returns them. They are told at once, but
// may still be working: from here on, only the token protects the resource.
func (c *Client) Break(ctx context.Context, name string) ([]Holder, error) {
	return c.breakLock(ctx, &pb.BreakRequest{Name: name})
}

// BreakToken is Break for one grant, so it can't hit a holder that came since you looked.
func (c *Client) BreakToken(ctx context.Context, name string, token int64) ([]Holder, error) {
	return c.breakLock(ctx, &pb.BreakRequest{Name: name, Token: &token})
}

func (c *Client) breakLock(ctx context.Context, request *pb.BreakRequest) ([]Holder, error) {
	if err := text.Required("name", request.Name); err != nil {
		return nil, err
	}
	reply, err := c.call(ctx, &pb.Call{Request: &pb.Call_Break{Break: request}}, atMostOnce)
	return wire.ToHolders(reply.GetBreak().GetHolders()), err
}
