package test

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
)

func TestCheck(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newFleet(t, env.URL).start(t)
		t.Run("counts up to the limit", func(t *testing.T) { checkCountsUpToTheLimit(t, s) })
		t.Run("a cost that never fits", func(t *testing.T) { checkNeverFits(t, s) })
		t.Run("usage leaves the window", func(t *testing.T) {
			const check = `{"key":"brief","limit":1,"window":"50ms"}`
			first := s.post(t, checkPath, check)
			first.wantStatus(t, http.StatusOK)
			wantEqual(t, "RateLimit-Policy", first.header.Get("RateLimit-Policy"), `"inline";q=1;w=1`)
			redistest.Eventually(t, "room for a second check", func() bool { return s.post(t, checkPath, check).status == http.StatusOK })
		})
	})
}

func checkCountsUpToTheLimit(t *testing.T, s *sidecar) {
	charges := map[string]bool{}
	for _, step := range []struct {
		why                string
		key, window        string
		limit, cost        int64
		status             int
		wantUsed, wantLeft int64
	}{
		{"the first", "a", "1h", 5, 1, http.StatusOK, 1, 4},
		{"a larger cost", "a", "1h", 5, 3, http.StatusOK, 4, 1},
		{"too much", "a", "1h", 5, 2, http.StatusTooManyRequests, 4, 1},
		{"the denial cost nothing", "a", "1h", 5, 1, http.StatusOK, 5, 0},
		{"full", "a", "1h", 5, 1, http.StatusTooManyRequests, 5, 0},
		{"a higher limit keeps the history", "a", "60m", 7, 1, http.StatusOK, 6, 1},
		{"so does a lower one", "a", "1h", 2, 1, http.StatusTooManyRequests, 6, 0},
		{"another key", "b", "1h", 5, 1, http.StatusOK, 1, 4},
		{"another window", "a", "2h", 5, 1, http.StatusOK, 1, 4},
	} {
		t.Run(step.why, func(t *testing.T) {
			window, err := time.ParseDuration(step.window)
			must(t, err)
			r := s.post(t, checkPath, fmt.Sprintf(`{"key":%q,"limit":%d,"window":%q,"cost":%d}`, step.key, step.limit, step.window, step.cost))
			d := decode[decision](t, r, step.status)
			wantEqual(t, "limit, used, remaining", [3]int64{d.Limit, d.Used, d.Remaining}, [3]int64{step.limit, step.wantUsed, step.wantLeft})
			wantNearly(t, "reset_ms", d.ResetMs, window)
			if d.RetryAfterMs == nil {
				t.Fatal("retry_after_ms is null")
			}

			pause := secondsUp(d.ResetMs)
			if d.Allowed {
				wantEqual(t, "retry_after_ms", *d.RetryAfterMs, 0)
				wantEqual(t, "Retry-After", r.header.Get("Retry-After"), "")
				wantEqual(t, "the charge was seen before", charges[d.Charge], false)
				charges[d.Charge] = true
			} else {
				pause = secondsUp(*d.RetryAfterMs)
				wantNearly(t, "retry_after_ms", *d.RetryAfterMs, window)
				wantEqual(t, "Retry-After", r.header.Get("Retry-After"), pause)
				wantEqual(t, "charge", d.Charge, "")
			}
			wantEqual(t, "RateLimit", r.header.Get("RateLimit"), fmt.Sprintf(`"inline";r=%d;t=%s`, d.Remaining, pause))
			wantEqual(t, "RateLimit-Policy", r.header.Get("RateLimit-Policy"), fmt.Sprintf(`"inline";q=%d;w=%d`, step.limit, window/time.Second))
		})
	}
}

func secondsUp(millis int64) string { return strconv.FormatInt((millis+999)/1000, 10) }

func checkNeverFits(t *testing.T, s *sidecar) {
	for _, check := range []string{
		`{"key":"never","limit":5,"window":"1h","cost":6}`,
		`{"key":"never","limit":0,"window":"1h"}`,
	} {
		r := s.post(t, checkPath, check)
		d := decode[decision](t, r, http.StatusTooManyRequests)
		wantEqual(t, "retry_after_ms", d.RetryAfterMs, nil)
		wantEqual(t, "Retry-After", r.header.Get("Retry-After"), "")
		wantEqual(t, "used", d.Used, 0)
	}
}

func TestLimitIsSharedWithinANamespaceOnly(t *testing.T) {
	t.Parallel()
	redistest.EachReal(t, func(t *testing.T, env redistest.Env) {
		const check = `{"key":"k","limit":1,"window":"1h"}`
		f := newFleet(t, env.URL)
		first := f.start(t)
		first.post(t, checkPath, check).wantStatus(t, http.StatusOK)
		first.Kill()
		f.start(t).post(t, checkPath, check).wantStatus(t, http.StatusTooManyRequests)
		newFleet(t, env.URL).start(t).post(t, checkPath, check).wantStatus(t, http.StatusOK)
	})
}
