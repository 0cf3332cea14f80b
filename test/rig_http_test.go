package test

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/netaddr"
)

// door is one of a sidecar's HTTP addresses, and the headers to send there.
type door struct {
	addr   string
	isOps  bool
	header http.Header
}

// with returns a door that also sends this header, which may be Host or Transfer-Encoding.
func (d door) with(name, value string) door {
	header := http.Header{}
	maps.Copy(header, d.header)
	header.Set(name, value)
	d.header = header
	return d
}

type reply struct {
	status int
	header http.Header
	body   string
}

// exchange is the only way that tests speak HTTP, so no reply escapes the OpenAPI
// file. It may be called from any goroutine.
func (d door) exchange(ctx context.Context, t *testing.T, method, target, body string) (reply, error) {
	t.Helper()
	addr, err := netaddr.Parse(d.addr)
	if err != nil {
		return reply{}, err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+target, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	maps.Copy(request.Header, d.header)
	request.Host = cmp.Or(d.header.Get("Host"), request.Host)
	request.TransferEncoding = d.header.Values("Transfer-Encoding")
	if len(body) > maxBodyBytes {
		// As curl does. A refusal could otherwise break the connection in mid-send.
		request.Header.Set("Expect", "100-continue")
	}
	transport := http.Transport{
		DisableKeepAlives:     true,
		ExpectContinueTimeout: patience,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, addr.Network, addr.Address)
		},
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	received, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}, err
	}
	r := reply{response.StatusCode, response.Header, string(received)}
	if err := conforms(d.isOps, request, body, r); err != nil {
		t.Errorf("%s %.80s: %d %s strays from %s: %v", method, target, r.status, r.body, specPath, err)
	}
	return r, nil
}

func (d door) send(t *testing.T, method, target, body string) reply {
	t.Helper()
	r, err := d.exchange(patient(t), t, method, target, body)
	must(t, err)
	return r
}

func (d door) post(t *testing.T, path, body string) reply {
	t.Helper()
	return d.send(t, http.MethodPost, path, body)
}

func (d door) get(t *testing.T, target string) reply {
	t.Helper()
	return d.send(t, http.MethodGet, target, "")
}

func (r reply) wantStatus(t *testing.T, status int) {
	t.Helper()
	if r.status != status {
		t.Fatalf("got %d %s, want %d", r.status, r.body, status)
	}
}

// decode wants a status, and returns the body.
func decode[Body any](t *testing.T, r reply, status int) (body Body) {
	t.Helper()
	r.wantStatus(t, status)
	must(t, json.Unmarshal([]byte(r.body), &body))
	return body
}

type apiError struct {
	Code, Message string
	Holders       []holder
}

// wantError wants an error whose message has each of the mentions.
func (r reply) wantError(t *testing.T, status int, code string, mentions ...string) apiError {
	t.Helper()
	got := decode[struct{ Error apiError }](t, r, status).Error
	wantEqual(t, "code", got.Code, code)
	wantMention(t, got.Message, mentions...)
	return got
}
