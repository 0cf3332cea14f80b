package redistest

import (
	"testing"

	"github.com/sluice/sluice/internal/redisrig"
)

// Start returns a rig for this test alone, closed when the test ends.
func Start(t testing.TB, start func(redisrig.Options) (*redisrig.Rig, error), o redisrig.Options) *redisrig.Rig {
	t.Helper()
	rig, err := start(o)
	if err != nil {
		t.Fatalf("start a rig: %v", err)
	}
	t.Cleanup(rig.Close)
	return rig
}

// Proxy returns a proxy to target, a host:port, closed when the test ends.
func Proxy(t testing.TB, target string) *redisrig.Proxy {
	t.Helper()
	proxy, err := redisrig.StartProxy(target)
	if err != nil {
		t.Fatalf("start a proxy to %s: %v", target, err)
	}
	t.Cleanup(proxy.Close)
	return proxy
}
