package redisrig

import (
	"context"
	"errors"
)

// StartSingle starts one primary and its replicas, with nothing to promote them.
func StartSingle(o Options) (*Rig, error) {
	r := &Rig{options: o}
	return r.start(single{r})
}

type single struct{ *Rig }

func (s single) form(ctx context.Context) error {
	primary, err := s.addReplicatedPrimary(ctx)
	if err != nil {
		return err
	}
	s.URL = s.seedURL([]*Server{primary}, nil)
	return nil
}

func (s single) primaries(ctx context.Context) ([]*Server, error) {
	return keepPrimaries(ctx, s.Servers)
}

func (single) failover(context.Context, *Server) (*Server, error) {
	return nil, errors.New("a failover needs Sentinel or a Cluster")
}
