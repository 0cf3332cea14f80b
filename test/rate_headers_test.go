package test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"
)

var secondsLeft = regexp.MustCompile(`;t=[0-9]+`)

// inHours rounds each t, since the test has used some of the time.
func inHours(header string) string {
	return secondsLeft.ReplaceAllStringFunc(header, func(parameter string) string {
		seconds, _ := strconv.Atoi(parameter[len(";t="):]) // the pattern has only digits
		return fmt.Sprintf(";t=%.0fh", (time.Duration(seconds) * time.Second).Hours())
	})
}

func TestRateHeaders(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "embedded").start(t, "--policies="+fileWith(t, ratePolicies))
	const (
		user, staff, login = `{"key":"user","policy":"api"}`, `{"key":"staff-1","policy":"api"}`, `{"key":"user","policy":"login"}`
		a, b, never        = `{"key":"a","limit":3,"window":"1h"}`, `{"key":"b","limit":4,"window":"3h"}`, `{"key":"c","limit":0,"window":"1h"}`
		tiers              = `"api/1h";q=2;w=3600, "api/2h";q=10;w=7200`
		ok, denied         = http.StatusOK, http.StatusTooManyRequests
	)
	for _, step := range []struct {
		why, path, body string
		status          int
		policy, state   string
		retry           bool
	}{
		{"tiers", checkPath, user, ok, tiers, `"api/1h";r=1;t=1h, "api/2h";r=9;t=2h`, false},
		{"a plan with one tier", checkPath, `{"key":"user","policy":"api","plan":"pro"}`, ok, `"api";q=5;w=3600`, `"api";r=3;t=1h`, false},
		{"a full tier", checkPath, user, denied, tiers, `"api/1h";r=0;t=1h, "api/2h";r=9;t=2h`, true},
		{"a cost that never fits", checkPath, `{"key":"user","policy":"api","cost":3}`, denied, tiers, `"api/1h";r=0;t=1h, "api/2h";r=9;t=2h`, false},
		{"unlimited", checkPath, staff, ok, "", "", false},
		{"all unlimited", checkAllPath, checksOf(staff), ok, "", "", false},
		{
			"several", checkAllPath, checksOf(a, staff, login, b), ok,
			`"inline";q=3;w=3600, "login";q=1;w=3600, "inline#2";q=4;w=10800`, `"inline";r=2;t=1h, "login";r=0;t=1h, "inline#2";r=3;t=3h`, false,
		},
		{
			"the longest retry", checkAllPath, checksOf(user, login), denied,
			tiers + `, "login";q=1;w=3600`, `"api/1h";r=0;t=1h, "api/2h";r=9;t=2h, "login";r=0;t=5h`, true,
		},
		{"one that never fits", checkAllPath, checksOf(login, never), denied, `"login";q=1;w=3600, "inline";q=0;w=3600`, `"login";r=0;t=5h, "inline";r=0;t=0h`, false},
		{"a peek at a full tier", peekPath, user, ok, "", "", false},
		{"a record", recordPath, user, ok, "", "", false},
	} {
		t.Run(step.why, func(t *testing.T) {
			r := s.post(t, step.path, step.body)
			d := decode[decision](t, r, step.status)
			wantEqual(t, "RateLimit-Policy", r.header.Get("RateLimit-Policy"), step.policy)
			wantEqual(t, "RateLimit", inHours(r.header.Get("RateLimit")), step.state)
			retry := ""
			if step.retry {
				retry = secondsUp(*d.RetryAfterMs)
			}
			wantEqual(t, "Retry-After", r.header.Get("Retry-After"), retry)
		})
	}
}
