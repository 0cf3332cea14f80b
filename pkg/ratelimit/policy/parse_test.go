package policy

import (
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluice/sluice/internal/duration"
)

const someTiers = "[{limit: 1, window: 1s}]"

func mustParse(t testing.TB, content string) *Set {
	t.Helper()
	set, err := Parse("p.yaml", []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func fullFile(t testing.TB) string {
	t.Helper()
	content, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// withFields is a file with the policy "a", whose further fields start on line 4.
func withFields(lines ...string) string {
	return "policies:\n  a:\n    limits: " + someTiers + "\n    " + strings.Join(lines, "\n    ") + "\n"
}

// withTier is a file whose only tier is on line 4.
func withTier(limit, window string) string {
	return fmt.Sprintf("policies:\n  a:\n    limits:\n      - {limit: %s, window: %s}\n", limit, window)
}

func wantSame[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Policy{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestEverySpellingReadsTheSame(t *testing.T) {
	full := fullFile(t)
	const asJSON = `{
	"policies":{
		"api":{"limits":[{"limit":10,"window":"1s"},{"limit":1e3,"window":"1h"}],
			"plans":{"pro":[{"limit":50,"window":"1s"},{"limit":20000,"window":"1h"}]},
			"overrides":[{"key":"tenant-7","limits":[{"limit":100,"window":"1s"}]},{"key":"internal-*","unlimited":true}],
			"on_error":"local","shadow":true},
		"login":{"limits":[{"limit":5,"window":"1m"}],"block_for":"15m","namespace":"shared"}}}`
	asUTF16, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+full)))
	for name, content := range map[string]string{
		"clean":            full,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(full, "\n", "\r\n"),
		"UTF-16":           string(asUTF16),
		"comments":         "# head\n" + strings.ReplaceAll(full, "\n", " # note\n\n"),
		"document markers": "---\n" + full + "---\n",
		"JSON":             asJSON,
		"anchors and merges": `
x-second: &second {limit: 10, window: 1s}
x-strict: &strict {on_error: deny, shadow: true, limits: [*second]}
x-local: &local {<<: *strict, on_error: local}
x-login: &login
  login: {limits: [{limit: 5, window: 60s}], block_for: 15m, namespace: shared}
  api: overridden
policies:
  api:
    limits: [*second, {limit: 1_000, window: 1h}]
    <<: [*local, *strict]
    plans: {pro: [{<<: *second, limit: 50}, {limit: 20000, window: 1h}]}
    overrides:
      - {key: tenant-7, unlimited: false, limits: [{limit: 100, <<: *second}]}
      - {key: internal-*, unlimited: True}
  <<: *login
`,
	} {
		t.Run(name, func(t *testing.T) {
			wantSame(t, mustParse(t, content).All(), []*Policy{{
				Name: "api", OnError: Local, Shadow: true,
				Limits:    Rule{Tiers: []Tier{{10, time.Second}, {1000, time.Hour}}},
				Plans:     []Rule{{"pro", []Tier{{50, time.Second}, {20000, time.Hour}}}},
				Overrides: []Rule{{"tenant-7", []Tier{{100, time.Second}}}, {"internal-*", nil}},
			}, {
				Name: "login", OnError: Fail, BlockFor: 15 * time.Minute, Namespace: "shared",
				Limits: Rule{Tiers: []Tier{{5, time.Minute}}},
			}})
		})
	}
}

func TestTiersAtTheirBounds(t *testing.T) {
	for _, c := range []struct {
		limit, window string
		want          Tier
	}{
		{"0", "10ms", Tier{0, MinWindow}},
		{"1000000000000", "366d", Tier{MaxUnits, MaxWindow}},
		{"1e+06", "10001us", Tier{1_000_000, 11 * time.Millisecond}},
		{"5.0", "1d12h", Tier{5, duration.Day + 12*time.Hour}},
	} {
		wantSame(t, mustParse(t, withTier(c.limit, c.window)).All()[0].Limits.Tiers, []Tier{c.want})
	}
}

func TestNamesAreReadAsWritten(t *testing.T) {
	for _, name := range []string{"123", "007", "1.50", "0x1f", "1e3", "true", "no", "2024-01-01", "::1", "ключ"} {
		p := mustParse(t, withFields("plans:", "  "+name+": "+someTiers, "overrides:", "- key: "+name, "  unlimited: true")).All()[0]
		wantSame(t, []string{p.Plans[0].Name, p.Overrides[0].Name}, []string{name, name})
	}
}

func TestJSONEscapes(t *testing.T) {
	set := mustParse(t, `{"policies":{"a":{"limits":[{"limit":1,"window":"1s"}],
		"overrides":[{"key":"\ud83d\ude00 \/ \\ud83d\\ude00","unlimited":true}]}}}`)
	wantSame(t, set.All()[0].Overrides[0].Name, `😀 / \ud83d\ude00`)
}

var errorForm = regexp.MustCompile(`^p\.yaml:[1-9]\d*: \PC+: \PC+$`)

func FuzzParse(f *testing.F) {
	f.Add(fullFile(f))
	for _, c := range badFiles() {
		if len(c.content) < 1024 {
			f.Add(c.content)
		}
	}
	f.Fuzz(func(t *testing.T, content string) {
		set, err := Parse("p.yaml", []byte(content))
		if err != nil && !errorForm.MatchString(err.Error()) {
			t.Fatalf("want FILE:LINE: problem: mend, on one printable line; got %q", err)
		}
		for _, p := range set.All() {
			for _, rule := range append([]Rule{p.Limits}, p.Plans...) {
				if matched, err := p.Match("", rule.Name); err != nil || matched == nil || len(rule.Tiers) == 0 {
					t.Fatalf("rule %+v of %q matches as %v, %v", rule, p.Name, matched, err)
				}
				for _, tier := range rule.Tiers {
					if tier.Limit < 0 || tier.Limit > MaxUnits || tier.Window < MinWindow || tier.Window > MaxWindow || tier.Window%time.Millisecond != 0 {
						t.Fatalf("tier %+v is out of bounds", tier)
					}
				}
			}
		}
	})
}

func manyOverrides(count int) string {
	lines := []string{"overrides:"}
	for i := range count {
		lines = append(lines, fmt.Sprintf("- {key: tenant-%d, limits: %s}", i, someTiers))
	}
	return withFields(lines...)
}

func BenchmarkParse(b *testing.B) {
	for _, count := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprintf("overrides=%d", count), func(b *testing.B) {
			content := manyOverrides(count)
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				mustParse(b, content)
			}
		})
	}
}
