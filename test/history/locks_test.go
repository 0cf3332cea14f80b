package history

import (
	"slices"
	"testing"
	"time"
)

func ms(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func span(from, to int) Span { return Span{ms(from), ms(to)} }

// lease takes its times in milliseconds.
func lease(permits, token int64, asked, granted, until int) Lease {
	return Lease{Name: "a", Permits: permits, Token: token, Call: span(asked, granted), Until: ms(until)}
}

func wantKind(t *testing.T, found []Violation, want Kind) {
	t.Helper()
	if want == "" && len(found) > 0 || want != "" && (len(found) != 1 || found[0].Kind != want) {
		t.Fatalf("found %v, want %q", found, want)
	}
}

func TestLockChecker(t *testing.T) {
	for _, c := range []struct {
		name   string
		leases []Lease
		want   Kind
	}{
		{"one after another", []Lease{lease(1, 1, 0, 1, 5), lease(1, 2, 2, 6, 9)}, ""},
		{"two exclusive", []Lease{lease(1, 1, 0, 1, 5), lease(1, 2, 2, 4, 9)}, DoubleHolder},
		{"two shared", []Lease{lease(Shared, 1, 0, 1, 5), lease(Shared, 2, 2, 4, 9)}, ""},
		{"shared beside exclusive", []Lease{lease(1, 1, 0, 1, 5), lease(Shared, 2, 2, 4, 9)}, DoubleHolder},
		{"exclusive beside shared", []Lease{lease(Shared, 1, 0, 1, 5), lease(1, 2, 2, 4, 9)}, DoubleHolder},
		{"a permit is reused", []Lease{lease(2, 1, 0, 1, 9), lease(2, 2, 0, 2, 3), lease(2, 3, 0, 4, 9)}, ""},
		{"the smallest permits rule", []Lease{lease(2, 1, 0, 1, 9), lease(3, 2, 0, 2, 9), lease(3, 3, 0, 4, 9)}, DoubleHolder},
		{"ended when it arrived", []Lease{lease(1, 1, 0, 7, 0), lease(1, 2, 2, 4, 9)}, ""},
		{"a token repeats", []Lease{lease(1, 1, 0, 1, 2), lease(1, 1, 3, 4, 5)}, StaleToken},
		{"a waiter's token falls", []Lease{lease(1, 2, 0, 1, 2), lease(1, 1, 0, 4, 5)}, StaleToken},
		{"shared replies cross", []Lease{lease(Shared, 2, 0, 1, 9), lease(Shared, 1, 0, 4, 9)}, ""},
		{"a shared token falls", []Lease{lease(Shared, 2, 0, 1, 9), lease(Shared, 1, 2, 4, 9)}, StaleToken},
		{"a token is too large", []Lease{lease(1, 1<<53, 0, 1, 2)}, StaleToken},
		{"no tokens", []Lease{lease(1, 0, 0, 1, 2), lease(1, 0, 3, 4, 5)}, ""},
		{"two names", []Lease{lease(1, 1, 0, 1, 5), {Name: "b", Permits: 1, Token: 1, Call: span(0, 1), Until: time.Second}}, ""},
	} {
		t.Run(c.name, func(t *testing.T) { wantKind(t, new(LockChecker).Check(c.leases), c.want) })
	}
}

func TestTokensRiseAcrossEpochs(t *testing.T) {
	var checker LockChecker
	wantKind(t, checker.Check([]Lease{lease(1, 5, 0, 1, 2)}), "")
	wantKind(t, checker.Check([]Lease{lease(1, 7, 3, 4, 5)}), "")
	wantKind(t, checker.Check([]Lease{lease(1, 6, 6, 7, 8)}), StaleToken)
}

func TestViolationNamesOnlyTheCulprits(t *testing.T) {
	var leases []Lease
	for i := range 1000 {
		leases = append(leases, lease(1, int64(i+1), 10*i, 10*i+1, 10*i+5))
	}
	leases[600].Until += 8 * time.Millisecond
	found := new(LockChecker).Check(leases)
	wantKind(t, found, DoubleHolder)
	if want := describe(leases[600:602]); !slices.Equal(found[0].Operations, want) {
		t.Errorf("got %v, want %v", found[0], want)
	}
}
