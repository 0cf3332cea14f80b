package test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

// severalPages is too many locks for one page on a Cluster.
const severalPages = 400

func sortedOnce(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func namesOf(locks []lockState) (names []string) {
	for _, state := range locks {
		names = append(names, state.Name)
	}
	return names
}

// listAll asks the sidecars in turn, since a cursor is good at any.
func listAll(t *testing.T, prefix string, sidecars ...*sidecar) (locks []lockState, pages []string) {
	t.Helper()
	for query := (url.Values{"prefix": {prefix}}); ; {
		r := sidecars[len(pages)%len(sidecars)].get(t, listPath+"?"+query.Encode())
		p := decode[page](t, r, http.StatusOK)
		wantEqual(t, "the page is sorted", slices.IsSorted(namesOf(p.Locks)), true)
		if locks, pages = append(locks, p.Locks...), append(pages, r.body); p.Cursor == "" {
			return locks, pages
		}
		query.Set("cursor", p.Cursor)
	}
}

func TestListIsPagedAcrossShards(t *testing.T) {
	t.Parallel()
	f := fleetOn(t, "cluster")
	a, b := f.start(t), f.start(t)
	names := a.holdMany(t, "job-", severalPages)
	a.holdMany(t, "other-", 10)
	locks, pages := listAll(t, "job-", a, b)
	wantSame(t, "the names", sortedOnce(namesOf(locks)), names)
	wantEqual(t, "there is more than one page", len(pages) > 1, true)
}

func TestListHasWhatIsHeldNow(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newFleet(t, env.URL).start(t)
		newFleet(t, env.URL).start(t).hold(t, "in another namespace")
		s.release(t, s.hold(t, "released").Lease)
		s.post(t, checkPath, roomyCheck).wantStatus(t, http.StatusOK)
		const reader = `"name":"book","shared":true,"owner":"web-1"`
		first, second := s.acquire(t, reader), s.acquire(t, reader)
		s.queue(t.Context(), t, "book")

		locks, pages := listAll(t, "", s)
		if names := sortedOnce(namesOf(locks)); !slices.Equal(names, []string{"book"}) {
			t.Fatalf("the names are %q, want only the book", names)
		}
		wantSame(t, "tokens", tokensOf(locks[0].Holders), []int64{first.Token, second.Token})
		wantEqual(t, "owner", locks[0].Holders[0].Owner, "web-1")
		wantEqual(t, "waiters", locks[0].Waiters, 1)
		for _, g := range []grant{first, second} {
			wantEqual(t, "the list has a lease", strings.Contains(strings.Join(pages, ""), g.Lease), false)
		}
	})
}

func TestListPrefixIsPlainText(t *testing.T) {
	t.Parallel()
	names := []string{"a", "ab", "a*", "a*b", "a?", "a[b]", "a[", `a\`, `a\*`, "a{b}", "a{b}c", "a}", "a%7Bb", "a%", "a\n", "A", "鍵 1"}
	prefixes := append([]string{"", "*", "?", "[a]", "a[^x]", "a{", "a%7", "{", "鍵", "absent"}, names...)
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newFleet(t, env.URL).start(t)
		s.acquire(t, `"names":`+jsonOf(names))
		for _, prefix := range prefixes {
			want := slices.DeleteFunc(sortedOnce(names), func(name string) bool { return !strings.HasPrefix(name, prefix) })
			locks, _ := listAll(t, prefix, s)
			wantSame(t, "the names with prefix "+jsonOf(prefix), sortedOnce(namesOf(locks)), want)
		}
	})
}
