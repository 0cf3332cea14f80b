package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const acquirePath = "/v1/locks/acquire"

func shareALock(ctx context.Context, a, b sidecar) error {
	fmt.Println("\nAlice takes a lock at A.")
	alice, err := a.post(acquirePath, `{"name":"invoice-42","owner":"alice","ttl":"1m"}`).show(ctx, http.StatusOK)
	if err != nil {
		return err
	}

	fmt.Println("\nBob tries it at B, and is told who has it.")
	refusal, err := b.post(acquirePath, `{"name":"invoice-42","owner":"bob"}`).show(ctx, http.StatusConflict)
	namesAlice := slices.Equal(refusal.Error.Holders, []holder{{"alice", alice.Token}})
	if err := cmp.Or(err, expect(namesAlice, "alice as the holder")); err != nil {
		return err
	}

	fmt.Println("\nBob waits at B, and A sees him in the queue.")
	wait := b.post(acquirePath, `{"name":"invoice-42","owner":"bob","wait":"1m"}`)
	wait.print()
	var bob reply
	answered := make(chan error, 1)
	go func() {
		var err error
		bob, err = wait.send(ctx)
		answered <- err
	}()
	if err := showWaiter(ctx, a.get("/v1/locks/inspect?name=invoice-42")); err != nil {
		return err
	}

	fmt.Println("\nAlice releases, and Bob is handed the lock with a larger fencing token.")
	release, err := a.post("/v1/locks/release", fmt.Sprintf(`{"lease":%q}`, alice.Lease)).show(ctx, http.StatusOK)
	if err := cmp.Or(err, expect(release.Released, "the lock released")); err != nil {
		return err
	}
	if err := <-answered; err != nil {
		return err
	}
	return cmp.Or(wait.printReply(bob, http.StatusOK), expect(bob.Token > alice.Token, "a larger token"))
}

func showWaiter(ctx context.Context, inspect request) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if state, err := inspect.send(ctx); err != nil || state.Waiters > 0 {
			break
		}
	}
	state, err := inspect.show(ctx, http.StatusOK)
	return cmp.Or(err, expect(state.Waiters == 1, "one waiter"))
}

func shareALimit(ctx context.Context, a, b sidecar) error {
	fmt.Println("\nA user may make 3 calls a minute, whichever sidecar is asked.")
	for _, step := range []struct {
		at                sidecar
		status, remaining int
	}{
		{a, http.StatusOK, 2},
		{b, http.StatusOK, 1},
		{a, http.StatusOK, 0},
		{b, http.StatusTooManyRequests, 0},
	} {
		decision, err := step.at.post("/v1/rate/check", `{"key":"user-7","limit":3,"window":"1m"}`).show(ctx, step.status)
		if err := cmp.Or(err, expect(decision.Remaining == step.remaining, fmt.Sprint(step.remaining, " remaining"))); err != nil {
			return err
		}
	}
	return nil
}
