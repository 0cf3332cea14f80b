package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	resubscribePause = 250 * time.Millisecond
	// quietPing is how long a subscription may be silent before it must prove itself.
	quietPing = 5 * time.Second
)

// Subscribe listens on the channels until the store is closed. Messages can be
// lost, so it calls listening each time that it has connected, and the caller
// must not depend on them. Neither function may block.
func (s *Store) Subscribe(listening func(), heard func(channel, message string), channels ...string) {
	s.workers.Go(func() {
		<-s.tried
		warned := false
		for {
			if layout := s.layout.Load(); layout != nil {
				// A Cluster carries each message to every node.
				addr := layout.primaries[rand.IntN(len(layout.primaries))].addr
				if err := s.listen(addr, listening, heard, channels); isReply(err) && !isPassing(err) && !warned {
					warned = true
					s.Logger().Warn("Redis refused a subscription, so waiters will be slow to wake", "addr", addr, "error", withoutArguments(err))
				}
			}
			if !s.sleep(resubscribePause) {
				return
			}
		}
	})
}

func (s *Store) listen(addr string, listening func(), heard func(channel, message string), channels []string) error {
	ctx, cancel := context.WithTimeout(s.life, s.Timeout())
	defer cancel()
	link, err := s.target.open(ctx, addr, s.target.data)
	if err != nil {
		return err
	}
	defer link.close()
	subscription := link.Subscribe(ctx)
	defer func() { _ = subscription.Close() }()
	if err := subscription.Subscribe(ctx, channels...); err != nil {
		return err
	}
	defer context.AfterFunc(s.life, func() { _ = subscription.Close() })()

	for awaitingProof := true; ; {
		patience := quietPing
		if awaitingProof {
			patience = s.Timeout()
		}
		received, err := subscription.ReceiveTimeout(s.life, patience)
		if errors.Is(err, os.ErrDeadlineExceeded) && !awaitingProof {
			err = subscription.Ping(s.life)
		}
		if err != nil {
			return err
		}
		awaitingProof = received == nil
		switch received := received.(type) {
		case *redis.Subscription:
			listening()
		case *redis.Message:
			heard(received.Channel, received.Payload)
		}
	}
}
