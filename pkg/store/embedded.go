package store

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/alicebob/miniredis/v2"
)

// ExpirySlack is how much earlier than its TTL a key may vanish, because the
// embedded server counts TTLs down in steps. Scripts keep their deadlines in
// their values, and give keys at least this much longer.
const ExpirySlack = time.Second

func startEmbedded() (*miniredis.Miniredis, target, error) {
	// Any local user can reach the port.
	password := rand.Text()
	server := miniredis.NewMiniRedis()
	server.RequireAuth(password)
	if err := server.Start(); err != nil {
		return nil, target{}, fmt.Errorf("--redis %s: %w", Embedded, err)
	}
	return server, target{seeds: []string{server.Addr()}, data: account{password: password}}, nil
}

// expireEmbeddedKeys runs the TTLs, which stand still in miniredis.
func (s *Store) expireEmbeddedKeys() {
	for s.sleep(ExpirySlack) {
		s.embedded.FastForward(ExpirySlack)
	}
}
