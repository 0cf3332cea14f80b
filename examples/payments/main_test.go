package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/client/clienttest"
)

func expectPayment(t *testing.T, service http.Handler, user string, wantStatus int) {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/pay", nil)
	request.Header.Set("X-User", user)
	reply := httptest.NewRecorder()
	service.ServeHTTP(reply, request)
	if reply.Code != wantStatus {
		t.Errorf("payment of %q: got %d %q, want %d", user, reply.Code, reply.Body, wantStatus)
	}
}

func TestOnePaymentAtATimePerUser(t *testing.T) {
	sluice := clienttest.New(t)
	otherInstance := newService(sluice.NewClient(), newLedger(0).charge)
	// What is done inside the charge happens while the first request has the lock.
	service := newService(sluice.Client, func(context.Context, string, int64) error {
		expectPayment(t, otherInstance, "user-7", http.StatusConflict)
		expectPayment(t, otherInstance, "user-8", http.StatusOK)
		return nil
	})

	expectPayment(t, service, "user-7", http.StatusOK)
	expectPayment(t, otherInstance, "user-7", http.StatusOK)
}

func TestLostLeaseEndsTheRequest(t *testing.T) {
	sluice := clienttest.New(t)
	var chargeErr error
	service := newService(sluice.Client, func(ctx context.Context, user string, token int64) error {
		sluice.LoseLease(lockName(user))
		// This charge is so slow that the context ends first.
		chargeErr = newLedger(time.Minute).charge(ctx, user, token)
		return chargeErr
	})

	expectPayment(t, service, "user-7", http.StatusServiceUnavailable)
	if !errors.Is(chargeErr, client.ErrLeaseLost) {
		t.Errorf("the charge ended with %v, want ErrLeaseLost", chargeErr)
	}
}

func TestTokenStopsAHolderThatMissedItsLoss(t *testing.T) {
	sluice, books := clienttest.New(t), newLedger(0)
	otherInstance := newService(sluice.NewClient(), books.charge)
	service := newService(sluice.Client, func(ctx context.Context, user string, token int64) error {
		sluice.LoseLease(lockName(user))
		expectPayment(t, otherInstance, user, http.StatusOK)
		// A write that is already on its way can't be cancelled.
		return books.charge(context.WithoutCancel(ctx), user, token)
	})

	expectPayment(t, service, "user-7", http.StatusServiceUnavailable)
	if got := books.accounts["user-7"].payments; got != 1 {
		t.Errorf("%d payments were booked, want only the later holder's", got)
	}
}

func TestNoPaymentInAnOutage(t *testing.T) {
	sluice, books := clienttest.New(t), newLedger(0)
	service := newService(sluice.Client, books.charge)

	sluice.SetUnavailable(true)
	expectPayment(t, service, "user-7", http.StatusServiceUnavailable)
	if len(books.accounts) != 0 {
		t.Error("a payment was booked without the lock")
	}

	sluice.SetUnavailable(false)
	expectPayment(t, service, "user-7", http.StatusOK)
}

func TestNoPaymentWithoutAUser(t *testing.T) {
	expectPayment(t, newService(clienttest.New(t).Client, newLedger(0).charge), "", http.StatusUnauthorized)
}
