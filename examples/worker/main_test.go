package main

import (
	"context"
	_ "embed"
	"errors"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/client/clienttest"
)

//go:embed policies.yaml
var policies string

// prompt is estimated at 300 tokens, and costs 100.
const prompt = "one two three four five"

func TestWorkersShareTheBudgetAtItsRealCost(t *testing.T) {
	sluice := clienttest.New(t, clienttest.Policies(policies))
	workers := []worker{{sluice.Client, mockProvider}, {sluice.NewClient(), mockProvider}}
	hurried, cancel := context.WithTimeout(t.Context(), 50*time.Second)
	defer cancel()

	// By their estimates, only three would fit.
	for job := range 8 {
		if _, err := workers[job%2].complete(hurried, prompt); err != nil {
			t.Fatalf("job %d: %v", job+1, err)
		}
	}
	if _, err := workers[0].complete(hurried, prompt); !errors.Is(err, client.ErrRateLimited) {
		t.Fatalf("a job that can't wait a minute got %v", err)
	}

	patient := make(chan error)
	go func() {
		_, err := workers[1].complete(t.Context(), prompt)
		patient <- err
	}()
	sluice.Advance(time.Minute)
	if err := <-patient; err != nil {
		t.Error(err)
	}
}

func TestAFailedCallKeepsItsEstimate(t *testing.T) {
	sluice := clienttest.New(t, clienttest.Policies(policies))
	failing := worker{sluice.Client, func(context.Context, string, int64) (completion, error) { return completion{}, errors.New("cut off") }}
	if _, err := failing.complete(t.Context(), prompt); err == nil {
		t.Error("the failure was hidden")
	}
	if d, err := sluice.Peek(t.Context(), client.Rate{Key: "our-account", Policy: "model-tokens"}); d.Used != 300 {
		t.Errorf("got %+v, %v", d, err)
	}
}
