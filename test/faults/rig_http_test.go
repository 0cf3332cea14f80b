//go:build faults && linux

package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// plainLease came over HTTP, so nothing renews it.
type plainLease struct {
	secret    string
	token     int64
	safeUntil time.Time
}

type lockRequest struct {
	Name  string `json:"name,omitempty"`
	TTL   string `json:"ttl,omitempty"`
	Lease string `json:"lease,omitempty"`
}

type lockReply struct {
	Lease    string `json:"lease"`
	Token    int64  `json:"token"`
	Waited   int64  `json:"waited_ms"`
	ValidFor int64  `json:"valid_for_ms"`
}

// post asks until the reply is not 503, and wants it to have the status.
func (a *app) post(verb string, request lockRequest, status int) (reply lockReply, sent time.Time) {
	a.t.Helper()
	body, err := json.Marshal(request)
	must(a.t, err)
	caller := http.Client{Timeout: patience}
	await(a.t, "an answer to "+verb, func() error {
		sent = time.Now()
		response, err := caller.Post("http://"+a.sidecar.HTTP+"/v1/locks/"+verb, "application/json", bytes.NewReader(body))
		must(a.t, err)
		defer response.Body.Close()
		// An earlier try may hold the name until it has been undone.
		if response.StatusCode == http.StatusServiceUnavailable || response.StatusCode == http.StatusConflict {
			return fmt.Errorf("status %d", response.StatusCode)
		}
		if response.StatusCode != status {
			a.t.Fatalf("%s: status %d, want %d", verb, response.StatusCode, status)
		}
		return json.NewDecoder(response.Body).Decode(&reply)
	})
	return reply, sent
}

func (a *app) acquirePlain(name string, ttl time.Duration) plainLease {
	a.t.Helper()
	reply, sent := a.post("acquire", lockRequest{Name: name, TTL: ttl.String()}, http.StatusOK)
	return plainLease{reply.Lease, reply.Token, sent.Add(time.Duration(reply.Waited+reply.ValidFor) * time.Millisecond)}
}

func (a *app) wantGone(lease plainLease) {
	a.t.Helper()
	a.post("extend", lockRequest{Lease: lease.secret}, http.StatusGone)
}

func (a *app) releasePlain(lease plainLease) {
	a.t.Helper()
	a.post("release", lockRequest{Lease: lease.secret}, http.StatusOK)
}
