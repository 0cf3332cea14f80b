package middleware

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// ClientAddr returns a function that gives a request's IP address as a key. IPv6 is
// keyed by its /64, since one user has that many. A peer with no IP address, as on
// a Unix socket, has an empty key.
//
// Anyone can send X-Forwarded-For, so it counts only from the proxies: the client is
// the first address that is not one of them, going back from the connection's peer.
func ClientAddr(proxies ...netip.Prefix) func(*http.Request) string {
	trusted := trust(proxies)
	return func(r *http.Request) string {
		return trusted.clientOf(r.RemoteAddr, r.Header.Values("X-Forwarded-For"))
	}
}

// PeerAddr is ClientAddr for the context of a gRPC call.
func PeerAddr(proxies ...netip.Prefix) func(context.Context) string {
	trusted := trust(proxies)
	return func(ctx context.Context) string {
		p, ok := peer.FromContext(ctx)
		if !ok || p.Addr == nil {
			return ""
		}
		return trusted.clientOf(p.Addr.String(), metadata.ValueFromIncomingContext(ctx, "x-forwarded-for"))
	}
}

type proxySet []netip.Prefix

func trust(proxies []netip.Prefix) (set proxySet) {
	const mappingBits = 96
	for _, p := range proxies {
		if p.Addr().Is4In6() && p.Bits() >= mappingBits {
			p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappingBits)
		}
		set = append(set, p)
	}
	return set
}

func (set proxySet) has(addr netip.Addr) bool {
	return slices.ContainsFunc(set, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func (set proxySet) clientOf(remote string, forwarded []string) string {
	addr := parseAddr(remote)
	for hops := strings.Join(forwarded, ","); hops != "" && set.has(addr); {
		comma := strings.LastIndexByte(hops, ',')
		hop := parseAddr(strings.TrimSpace(hops[comma+1:]))
		// Whatever is left of an entry that can't be read may be the client's own words.
		if !hop.IsValid() {
			break
		}
		addr, hops = hop, hops[:max(comma, 0)]
	}
	switch {
	case addr.Is6():
		return netip.PrefixFrom(addr, 64).Masked().String()
	case addr.Is4():
		return addr.String()
	}
	return ""
}

// parseAddr takes an address with or without a port, and returns the zero Addr for anything else.
func parseAddr(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return addr.Unmap().WithZone("")
}
