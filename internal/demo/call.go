package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
)

const patience = 30 * time.Second

// opaque matches the tail of a lease or a charge, which tells a reader nothing.
var opaque = regexp.MustCompile(`("(?:lease|charge)":"[^"]{8})[^"]+`)

type sidecar struct {
	name, addr string
}

type request struct {
	to           sidecar
	method, path string
	body         string
}

// reply has the fields that the story reads, from any of the API's replies.
type reply struct {
	status int
	body   string

	Lease     string
	Token     int64
	Released  bool
	Waiters   int
	Remaining int
	Error     struct {
		Holders []holder
	}
}

type holder struct {
	Owner string
	Token int64
}

func (s sidecar) post(path, body string) request { return request{s, http.MethodPost, path, body} }

func (s sidecar) get(path string) request { return request{s, http.MethodGet, path, ""} }

// show sends the request, and prints it with its reply.
func (r request) show(ctx context.Context, wantStatus int) (reply, error) {
	r.print()
	got, err := r.send(ctx)
	if err != nil {
		return got, err
	}
	return got, r.printReply(got, wantStatus)
}

func (r request) print() {
	fmt.Printf("  %s > %s %s\n", r.to.name, r.method, strings.TrimSpace(r.path+" "+shorten(r.body)))
}

func (r request) printReply(got reply, wantStatus int) error {
	fmt.Printf("  %s < %d %s\n", r.to.name, got.status, shorten(got.body))
	return expect(got.status == wantStatus, fmt.Sprint("status ", wantStatus))
}

func (r request) send(ctx context.Context) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	outgoing, err := http.NewRequestWithContext(ctx, r.method, "http://"+r.to.addr+r.path, strings.NewReader(r.body))
	if err != nil {
		return reply{}, err
	}
	response, err := http.DefaultClient.Do(outgoing)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}, err
	}
	got := reply{status: response.StatusCode, body: strings.TrimSpace(string(body))}
	err = json.Unmarshal(body, &got)
	return got, err
}

func shorten(body string) string { return opaque.ReplaceAllString(body, "$1…") }

func expect(holds bool, what string) error {
	if !holds {
		return fmt.Errorf("the last reply should have shown %s", what)
	}
	return nil
}
