package storetest

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/pkg/fault"
)

// Spoiled returns the value cut short at each length, with each byte at its
// extremes, and with random tails. The list is the same on every run. Of a long
// value it spoils only the start.
func Spoiled(value string) []string {
	random := rand.NewChaCha8([32]byte{})
	variants := []string{value + "x"}
	for at := range min(len(value), 44) {
		noise := make([]byte, len(value)-at)
		_, _ = random.Read(noise) // never fails
		variants = append(variants, value[:at], value[:at]+string(noise), value[:at]+"\x00"+value[at+1:], value[:at]+"\xff"+value[at+1:])
	}
	return variants
}

// WantForeign fails the test unless err blames the data in this Redis key.
func WantForeign(t testing.TB, err error, key string) {
	t.Helper()
	if !errors.Is(err, fault.Misconfigured) || !strings.Contains(err.Error(), key) || !strings.Contains(err.Error(), "delete it") {
		t.Fatalf("got error %v, want one that says to delete %s", err, key)
	}
}
