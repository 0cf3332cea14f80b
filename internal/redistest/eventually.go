package redistest

import (
	"testing"
	"time"
)

// Eventually returns once cond holds. After 30 seconds it fails the test,
// naming what it waited for.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	const patience, pollInterval = 30 * time.Second, 5 * time.Millisecond
	deadline := time.Now().Add(patience)
	for !cond() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v waiting for: %s", patience, what)
		}
		time.Sleep(pollInterval)
	}
}
