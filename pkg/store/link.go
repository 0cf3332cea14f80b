package store

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// errLinkClosed means that the connection was found closed before anything was written to it.
var errLinkClosed = errors.New("the connection was closed")

// link is a go-redis client that has exactly one connection, ever, and never
// retries. So WAIT follows the writes that it confirms, what was learnt about
// the server holds for as long as the link does, and nothing is sent twice
// behind our back.
type link struct {
	*redis.Client
	conn net.Conn
}

// connect returns a link that has answered, so that a failure up to here is
// known to have run nothing.
func (t *target) connect(ctx context.Context, addr string, as account) (*link, error) {
	l, err := t.open(ctx, addr, as)
	if err != nil {
		return nil, err
	}
	if err := l.Ping(ctx).Err(); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (t *target) open(ctx context.Context, addr string, as account) (*link, error) {
	password, err := as.currentPassword()
	if err != nil {
		return nil, err
	}
	conn, err := t.dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	var handedOver atomic.Bool
	client := redis.NewClient(&redis.Options{
		Addr: addr,
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			if handedOver.Swap(true) {
				return nil, errLinkClosed
			}
			return conn, nil
		},
		Username:   as.username,
		Password:   password,
		DB:         as.db,
		ClientName: t.clientName,
		Protocol:   2,

		MaxRetries:    -1,
		DialerRetries: 1,
		// As many failed dials as this would start go-redis's own redial loop.
		PoolSize:         4,
		PipelinePoolSize: -1,
		ConnMaxIdleTime:  -1,
		// Contexts alone set the deadlines.
		ContextTimeoutEnabled: true,
		ReadTimeout:           -1,
		WriteTimeout:          -1,

		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	return &link{client, conn}, nil
}

func (l *link) close() {
	_ = l.Close()
	_ = l.conn.Close() // in case go-redis never took it
}
