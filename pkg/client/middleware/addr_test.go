package middleware_test

import (
	"net"
	"net/http"
	"net/netip"
	"testing"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/sluice/sluice/pkg/client/middleware"
)

func TestClientAddr(t *testing.T) {
	proxies := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fe80::/10"), netip.MustParsePrefix("::ffff:172.16.0.0/112")}
	for name, c := range map[string]struct {
		remote    string
		forwarded []string
		want      string
	}{
		"a stranger's header":         {"192.0.2.1:9", []string{"192.0.2.2"}, "192.0.2.1"},
		"a proxy's header":            {"10.0.0.1:9", []string{"192.0.2.2"}, "192.0.2.2"},
		"a proxy with no header":      {"10.0.0.1:9", nil, "10.0.0.1"},
		"a client's own entries":      {"10.0.0.1:9", []string{"192.0.2.9, 10.0.0.3, 192.0.2.2 ,10.0.0.2"}, "192.0.2.2"},
		"several lines":               {"10.0.0.1:9", []string{"192.0.2.9", "192.0.2.2", "10.0.0.2"}, "192.0.2.2"},
		"proxies only":                {"10.0.0.1:9", []string{"10.0.0.3, 10.0.0.2"}, "10.0.0.3"},
		"an entry that is no address": {"10.0.0.1:9", []string{"192.0.2.9, unknown, 10.0.0.2"}, "10.0.0.2"},
		"an empty entry":              {"10.0.0.1:9", []string{"192.0.2.9,"}, "10.0.0.1"},
		"ports":                       {"10.0.0.1:9", []string{"[2001:db8::1]:80, 10.0.0.2:80"}, "2001:db8::/64"},
		"mapped addresses":            {"[::ffff:10.0.0.1]:9", []string{"::ffff:192.0.2.2"}, "192.0.2.2"},
		"a mapped prefix":             {"172.16.0.1:9", []string{"192.0.2.2"}, "192.0.2.2"},
		"a zone":                      {"[fe80::1%eth0]:9", []string{"192.0.2.2"}, "192.0.2.2"},
		"IPv6":                        {"[2001:db8:1:2:3:4:5:6]:9", nil, "2001:db8:1:2::/64"},
		"a Unix socket":               {"@", []string{"192.0.2.2"}, ""},
	} {
		request := &http.Request{RemoteAddr: c.remote, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		if got := middleware.ClientAddr(proxies...)(request); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPeerAddr(t *testing.T) {
	ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("x-forwarded-for", "192.0.2.2"))
	if got := middleware.PeerAddr()(ctx); got != "" {
		t.Errorf("with no peer: got %q", got)
	}
	ctx = peer.NewContext(ctx, &peer.Peer{Addr: &net.TCPAddr{IP: net.IPv4(10, 0, 0, 1), Port: 9}})
	direct, proxied := middleware.PeerAddr()(ctx), middleware.PeerAddr(netip.MustParsePrefix("10.0.0.0/8"))(ctx)
	if direct != "10.0.0.1" || proxied != "192.0.2.2" {
		t.Errorf("got %q, and %q through a proxy", direct, proxied)
	}
}
