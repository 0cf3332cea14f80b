package test

import (
	"bufio"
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

// linesType marks a reply that stays open, with one JSON object a line.
const linesType = "application/x-ndjson"

// call is a request whose reply has begun.
type call struct {
	isOps    bool
	request  *http.Request
	sent     string
	response *http.Response
	received *bufio.Reader
}

// begin is the only way that tests speak HTTP, so no reply escapes the OpenAPI
// file. It may be called from any goroutine.
func (d door) begin(ctx context.Context, method, target, body string) (*call, error) {
	addr, err := netaddr.Parse(d.addr)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+target, strings.NewReader(body))
	if err != nil {
		return nil, err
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
	response, err := transport.RoundTrip(request) //nolint:bodyclose // call.hangUp does.
	if err != nil {
		return nil, err
	}
	return &call{d.isOps, request, body, response, bufio.NewReader(response.Body)}, nil
}

// read returns the whole reply, or the next line of one that stays open.
func (c *call) read(t *testing.T) (reply, error) {
	t.Helper()
	var body []byte
	var err error
	if c.response.Header.Get("Content-Type") == linesType {
		body, err = c.received.ReadBytes('\n')
	} else {
		body, err = io.ReadAll(c.received)
	}
	if err != nil {
		return reply{}, err
	}
	r := reply{c.response.StatusCode, c.response.Header, string(body)}
	if err := conforms(c.isOps, c.request, c.sent, r); err != nil {
		t.Errorf("%s %.80s: %d %s strays from %s: %v", c.request.Method, c.request.URL.RequestURI(), r.status, r.body, specPath, err)
	}
	return r, nil
}

func (c *call) hangUp() { _ = c.response.Body.Close() }

// exchange hangs up after one read.
func (d door) exchange(ctx context.Context, t *testing.T, method, target, body string) (reply, error) {
	t.Helper()
	c, err := d.begin(ctx, method, target, body)
	if err != nil {
		return reply{}, err
	}
	defer c.hangUp()
	return c.read(t)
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
