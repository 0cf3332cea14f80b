package store

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// joint is the runs of a batch that differ only in their keys, sent as one command.
// Starting a script and reading the clock cost Redis as much as a check itself.
type joint struct {
	runs []*run
	cmd  *redis.SliceCmd
	// refused means that the server is several behind one address.
	refused bool
}

// join writes the joint ahead of the other runs, so it takes only a key's first.
func (p *pipeline) join(ctx context.Context, pipe redis.Pipeliner, clock func() time.Time) {
	j := &p.joint
	for i := range p.runs {
		r := &p.runs[i]
		c := r.calls[0]
		if !j.refused && c.Shares && !r.follows && len(r.calls) == 1 && c.MoreKeys == nil && (len(j.runs) == 0 || sharesRun(j.runs[0].calls[0], c)) {
			j.runs = append(j.runs, r)
		}
	}
	if len(j.runs) < 2 {
		j.runs = j.runs[:0]
		return
	}
	first := j.runs[0].calls[0]
	args := append(p.appendScript(p.args, first.Script.each), len(j.runs))
	for _, r := range j.runs {
		r.joined, args = true, append(args, &r.calls[0].Key)
	}
	j.cmd = redis.NewSliceCmd(ctx, p.finish(args, first, 1, clock)...)
	_ = pipe.Process(ctx, j.cmd) // only queues it
}

var errBadJoint = errors.New("the reply does not fit its call")

// split gives each joined run its part of the reply.
func (p *pipeline) split() {
	j := &p.joint
	if len(j.runs) == 0 {
		return
	}
	replies, err := j.cmd.Result()
	j.refused = redis.HasErrorPrefix(err, "CROSSSLOT")
	if err == nil && len(replies) != len(j.runs) {
		err = errBadJoint
	}
	for i, r := range j.runs {
		if r.err = err; err == nil {
			r.reply, _ = replies[i].(string)
			r.err, _ = replies[i].(error)
		}
	}
}
