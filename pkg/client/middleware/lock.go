// Package middleware puts Sluice in front of HTTP handlers, gRPC servers and outgoing HTTP calls.
package middleware

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/pkg/client"
)

// Lock lets one request at a time through for each key, across all instances.
//
//	lock := middleware.Lock{Client: c, Key: middleware.RequestKey(userOf)}
//	mux.Handle("POST /pay", lock.Wrap(pay))
//
// The lock is released however the handler ends. If it is lost first, the request's
// context ends, with a cause that matches client.ErrLeaseLost, and if the handler
// then writes nothing, the request is refused.
type Lock struct {
	Client *client.Client
	// Key names a request's lock. A request whose key is empty takes none. A key
	// that is too long or is not UTF-8 is hashed.
	Key func(*http.Request) string
	// Options are for each lock. Without client.MaxWait, a second request is refused at once.
	Options []client.LockOption
	// Refuse answers a request that didn't get its lock, or lost it. The default sends
	// 409 for client.ErrLockHeld and 503 for anything else, and doesn't say who holds it.
	Refuse func(http.ResponseWriter, *http.Request, error)
}

type tokenKey struct{}

// Token returns the fencing token of the lock that a request's context holds, or 0.
func Token(ctx context.Context) int64 {
	token, _ := ctx.Value(tokenKey{}).(int64)
	return token
}

// Wrap returns next behind the lock. It panics if Client or Key is missing.
func (l Lock) Wrap(next http.Handler) http.Handler {
	if l.Client == nil || l.Key == nil {
		panic("middleware.Lock needs a Client and a Key")
	}
	if l.Refuse == nil {
		l.Refuse = refuse
	}
	options := append([]client.LockOption{client.MaxWait(0)}, l.Options...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := l.Key(r)
		if key == "" {
			next.ServeHTTP(w, r)
			return
		}
		watched := &watchedWriter{ResponseWriter: w}
		err := l.Client.WithLock(r.Context(), fitted(key), func(ctx context.Context, token int64) error {
			next.ServeHTTP(watched, r.WithContext(context.WithValue(ctx, tokenKey{}, token)))
			return nil
		}, options...)
		if err != nil && !watched.begun {
			l.Refuse(w, r, err)
		}
	})
}

func refuse(w http.ResponseWriter, _ *http.Request, err error) {
	if errors.Is(err, client.ErrLockHeld) {
		http.Error(w, "the same request is already under way", http.StatusConflict)
	} else {
		http.Error(w, "the request could not be locked: try again", http.StatusServiceUnavailable)
	}
}

// fitted keeps the start of the key readable. Whoever sends the request chooses
// the key's length, and must not be able to choose an error with it.
func fitted(key string) string {
	if text.Optional("key", key) == nil {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return strings.ToValidUTF8(key[:min(len(key), 200)], "?") + "#" + hex.EncodeToString(sum[:])
}

// RequestKey returns a Key made of the method, the path, a hash of the sorted query
// and the user. Lock names show in listings and logs, so user should return no secret.
// It may be nil, if all users should exclude each other.
func RequestKey(user func(*http.Request) string) func(*http.Request) string {
	return func(r *http.Request) string {
		query := r.URL.Query()
		for _, values := range query {
			slices.Sort(values)
		}
		var who string
		if user != nil {
			who = user(r)
		}
		sum := sha256.Sum256([]byte(query.Encode()))
		return client.Key(r.Method, r.URL.Path, hex.EncodeToString(sum[:16]), who)
	}
}
