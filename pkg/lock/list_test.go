package lock_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

func (s site) listAll(prefix string) (names []string, pages int) {
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page := must(s.List(s.t.Context(), prefix, cursor))
		for _, state := range page.Locks {
			names = append(names, state.Name)
		}
		cursor = page.Cursor
	}
	slices.Sort(names)
	return names, pages
}

func TestAPrefixIsPlainText(t *testing.T) {
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newSite(t, store.Options{URL: env.URL})
		newSite(t, store.Options{URL: env.URL}).take("a of another namespace")
		names := []string{"%7B", "*", "?", "[ab]", `\`, `\*`, "a", "a\nb", "ab", "{a}", "é"}
		for _, name := range names {
			s.take(name)
		}
		s.wantRelease(s.take("a free one"), true)
		for prefix, want := range map[string][]string{
			"": names, "a": {"a", "a\nb", "ab"}, "*": {"*"}, "?": {"?"}, "[a": {"[ab]"}, `\`: {`\`, `\*`},
			"{": {"{a}"}, "%": {"%7B"}, "é": {"é"}, "a\n": {"a\nb"}, ".": nil,
		} {
			if got, _ := s.listAll(prefix); !slices.Equal(slices.Compact(got), want) {
				t.Errorf("prefix %q: got %q, want %q", prefix, got, want)
			}
		}
		for _, cursor := range []string{"x", "AQAAAAAAAAAAAAA", "AP__AAAAAAAAAAA"} {
			_, err := s.List(t.Context(), "", cursor)
			storetest.WantFault(t, err, fault.InvalidRequest, "cursor")
		}
	})
}

func TestPagesCoverEveryShard(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartCluster, redisrig.Options{})
	s := newSite(t, store.Options{URL: rig.URL})
	// A shard can own slots that are not next to each other.
	if err := must(rig.BeginSlotMove(s.store.LockKey("0000"))).Finish(); err != nil {
		t.Fatal(err)
	}
	var want []string
	for i := range 3000 {
		want = append(want, fmt.Sprintf("%04d", i))
		s.take(want[i])
	}
	if got, pages := s.listAll(""); !slices.Equal(slices.Compact(got), want) || pages < 5 {
		t.Errorf("%d pages had %d of the %d locks", pages, len(got), len(want))
	}
}
