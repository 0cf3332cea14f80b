package main

import (
	"context"
	"errors"
	"sync"
	"time"
)

var errStaleToken = errors.New("a later holder of the lock has written already")

// ledger stands in for the database that all instances share. There, the token's
// check and the write must be one statement:
//
//	UPDATE accounts SET payments = payments + 1, token = $2 WHERE id = $1 AND token <= $2
type ledger struct {
	latency time.Duration

	mu       sync.Mutex
	accounts map[string]account
}

type account struct{ payments, token int64 }

func newLedger(latency time.Duration) *ledger {
	return &ledger{latency: latency, accounts: map[string]account{}}
}

func (l *ledger) charge(ctx context.Context, user string, token int64) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(l.latency):
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.accounts[user]
	if token < before.token {
		return errStaleToken
	}
	l.accounts[user] = account{before.payments + 1, token}
	return nil
}
