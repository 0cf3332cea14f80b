package httpapi

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/rateheader"
	"github.com/sluice/sluice/pkg/ratelimit"
)

type checkBody struct {
	Key    string `json:"key"`
	Limit  *whole `json:"limit"`
	Window span   `json:"window"`
	Cost   *whole `json:"cost"`
}

type decisionReply struct {
	Allowed      bool   `json:"allowed"`
	Limit        int64  `json:"limit"`
	Used         int64  `json:"used"`
	Remaining    int64  `json:"remaining"`
	RetryAfterMs *int64 `json:"retry_after_ms"`
	ResetMs      int64  `json:"reset_ms"`
	Charge       string `json:"charge,omitempty"`
}

func (h *handler) check(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[checkBody](w, r)
	if err != nil {
		return err
	}
	d, err := h.limiter.Check(r.Context(), ratelimit.Check{
		Key: body.Key, Limit: (*int64)(body.Limit), Window: time.Duration(body.Window), Cost: (*int64)(body.Cost),
	})
	if err != nil {
		return err
	}
	reply := decisionReply{Allowed: d.Allowed, Limit: d.Limit, Used: d.Used, Remaining: d.Remaining, ResetMs: duration.CeilMillis(d.Reset), Charge: d.Charge}
	quota := rateheader.Quota{Limit: d.Limit, Window: d.Window, Remaining: d.Remaining, Reset: d.Reset}
	if d.RetryAfter != ratelimit.Never {
		reply.RetryAfterMs, quota.RetryAfter = new(duration.CeilMillis(d.RetryAfter)), d.RetryAfter
	}
	quota.Set(w.Header())
	status := http.StatusOK
	if !d.Allowed {
		status = http.StatusTooManyRequests
	}
	writeJSON(w, status, &reply)
	return nil
}
