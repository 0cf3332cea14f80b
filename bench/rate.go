package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-redis/redis_rate/v10"

	"github.com/sluice/sluice/pkg/client"
)

// No key reaches the limit, so every check is the dear kind: one that writes.
const (
	limit  = 100_000_000
	window = time.Minute
)

var (
	clientChecks, clientDenials = byClient(limit, true), byClient(1, false)
	httpChecks, httpDenials     = overHTTP(limit, http.StatusOK), overHTTP(1, http.StatusTooManyRequests)
)

func byClient(limit int64, allowed bool) contender {
	return contender{"the Go client", func(a *arena, w workload) (operation, func()) {
		keys := w.keySet()
		return func(ctx context.Context, _ int) error {
			d, err := a.client.Check(ctx, client.Rate{Key: keys.random(), Limit: limit, Window: window})
			if err == nil && d.Allowed != allowed {
				return fmt.Errorf("allowed is %t", d.Allowed)
			}
			return err
		}, func() {}
	}}
}

func overHTTP(limit int64, status int) contender {
	return contender{"HTTP", func(a *arena, w workload) (operation, func()) {
		bodies := w.keySet()
		for i, key := range bodies {
			bodies[i] = fmt.Sprintf(`{"key":%q,"limit":%d,"window":%q}`, key, limit, window)
		}
		web := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: w.callers, DisableCompression: true}}
		url := "http://" + a.sidecar.HTTP + "/v1/rate/check"
		return func(context.Context, int) error {
			response, err := web.Post(url, "application/json", strings.NewReader(bodies.random()))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != status {
				return errors.New(response.Status)
			}
			_, err = io.Copy(io.Discard, response.Body)
			return err
		}, web.CloseIdleConnections
	}}
}

var redisRate = contender{"redis_rate", func(a *arena, w workload) (operation, func()) {
	keys, direct := w.keySet(), a.directClient(w.callers)
	limiter := redis_rate.NewLimiter(direct)
	return func(ctx context.Context, _ int) error {
		result, err := limiter.Allow(ctx, keys.random(), redis_rate.Limit{Rate: limit, Burst: limit, Period: window})
		if err == nil && result.Allowed == 0 {
			return errors.New("a check was denied")
		}
		return err
	}, func() { _ = direct.Close() }
}}
