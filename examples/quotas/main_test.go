package main

import (
	_ "embed"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client/clienttest"
)

//go:embed policies.yaml
var policies string

func expectCalls(t *testing.T, service http.Handler, apiKey string, count, wantStatus int) {
	t.Helper()
	for i := range count {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/forecast", nil)
		request.Header.Set("X-Api-Key", apiKey)
		reply := httptest.NewRecorder()
		service.ServeHTTP(reply, request)
		if reply.Code != wantStatus {
			t.Fatalf("call %d with %q: got %d %q, want %d", i+1, apiKey, reply.Code, reply.Body, wantStatus)
		}
	}
}

func TestEachPlanHasItsQuota(t *testing.T) {
	service := newService(clienttest.New(t, clienttest.Policies(policies)).Client)
	for apiKey, quota := range map[string]int{"free-key": 5, "pro-key": 100} {
		expectCalls(t, service, apiKey, quota, http.StatusOK)
		expectCalls(t, service, apiKey, 1, http.StatusTooManyRequests)
	}
	expectCalls(t, service, "monitor-key", 101, http.StatusOK)
	expectCalls(t, service, "unknown", 1, http.StatusUnauthorized)
}

func TestTheDailyQuotaOutlastsTheMinutes(t *testing.T) {
	sluice := clienttest.New(t, clienttest.Policies(policies))
	service := newService(sluice.Client)
	for range 20 {
		expectCalls(t, service, "free-key", 5, http.StatusOK)
		sluice.Advance(time.Minute)
	}
	expectCalls(t, service, "free-key", 1, http.StatusTooManyRequests)
	sluice.Advance(24 * time.Hour)
	expectCalls(t, service, "free-key", 5, http.StatusOK)
}

func TestTheAPIStaysUpWithoutRedis(t *testing.T) {
	sluice := clienttest.New(t, clienttest.Policies(policies))
	sluice.SetUnavailable(true)
	expectCalls(t, newService(sluice.Client), "pro-key", 1, http.StatusOK)
}
