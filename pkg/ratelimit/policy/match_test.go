package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/pkg/fault"
)

func TestMatchPrecedence(t *testing.T) {
	p := mustParse(t, withFields("plans: {pro: "+someTiers+"}", "overrides:",
		"- {key: 'eu-*', unlimited: true}",
		"- {key: '*-7', unlimited: true}",
		"- {key: eu-7, unlimited: true}",
		`- {key: 'eu-\*', unlimited: true}`,
	)).All()[0]
	for _, c := range []struct{ key, plan, want string }{
		{"eu-7", "pro", "eu-7"},
		{"eu-*", "", `eu-\*`},
		{"eu-west-7", "pro", "eu-*"},
		{"us-7", "", "*-7"},
		{"us-8", "pro", "pro"},
		{"us-8", "", ""},
	} {
		allocations := testing.AllocsPerRun(10, func() {
			if rule, err := p.Match(c.key, c.plan); err != nil || rule.Name != c.want {
				t.Fatalf("%+v: got %v, %v", c, rule, err)
			}
		})
		wantSame(t, allocations, 0)
	}
}

func TestUnknownPlanIsRefusedEvenForAnOverride(t *testing.T) {
	all := mustParse(t, fullFile(t)).All()
	_, err := all[0].Match("tenant-7", "Pro")
	wantSame(t, errors.Is(err, fault.InvalidRequest), true)
	wantMention(t, err, `plan "Pro"`, `one of "pro"`)
	_, err = all[1].Match("k", "pro")
	wantMention(t, err, `policy "login" has no plans`)
}

func TestFind(t *testing.T) {
	content := "policies:\n"
	for i := range 100 {
		content += fmt.Sprintf("  p%d: {limits: %s}\n", i, someTiers)
	}
	many := mustParse(t, content)
	if p, err := many.Find("p42"); err != nil || p != many.All()[42] {
		t.Errorf("got %v, %v", p, err)
	}
	for mention, set := range map[string]*Set{
		`"p9" and 90 more`:  many,
		"defines none":      mustParse(t, "policies: {}"),
		"has no --policies": nil,
	} {
		_, err := set.Find("\n" + strings.Repeat("é", 5000))
		wantSame(t, errors.Is(err, fault.UnknownPolicy), true)
		wantMention(t, err, `policy "\n`+strings.Repeat("é", 63)+`"…`, mention)
	}
}

var patternCases = []struct {
	pattern, key string
	want         bool
}{
	{"*", "", true},
	{"a*", "a/b\nc", true},
	{"a*", "ba", false},
	{"*a", "ab", false},
	{"a*a", "a", false},
	{"*a*a", "a", false},
	{"a**b*c", "abbc", true},
	{"*b*a*", "ab", false},
	{"*ab*ab*", "aab", false},
	{"?[a]*", "?[a]", true},
	{"?*", "a", false},
	{`a\*`, "a*", true},
	{`a\*`, "ab", false},
	{`a\\*`, `a\b`, true},
	{`a\b\`, `a\b\`, true},
	{strings.Repeat("*a", 500) + "*b*", strings.Repeat("a", 1024), false},
}

func TestPatterns(t *testing.T) {
	for _, c := range patternCases {
		if got := compile(c.pattern).matches(c.key); got != c.want {
			t.Errorf("%q on %q: got %v", c.pattern, c.key, got)
		}
	}
}

// FuzzPattern checks against a regular expression. It spells each byte in hex, since keys are matched by byte.
func FuzzPattern(f *testing.F) {
	for _, c := range patternCases {
		f.Add(c.pattern, c.key)
	}
	token := regexp.MustCompile(`(?s)\\[*\\]|.`)
	f.Fuzz(func(t *testing.T, pattern, key string) {
		expression := token.ReplaceAllStringFunc(pattern, func(s string) string {
			switch s {
			case "*":
				return "(?:..)*"
			case `\*`, `\\`:
				s = s[1:]
			}
			return fmt.Sprintf("%x", s)
		})
		want := regexp.MustCompile("^" + expression + "$").MatchString(fmt.Sprintf("%x", key))
		wantSame(t, compile(pattern).matches(key), want)
	})
}

func BenchmarkMatch(b *testing.B) {
	for _, count := range []int{10, 10_000} {
		p := mustParse(b, manyOverrides(count)).All()[0]
		for _, prefix := range []string{"tenant", "nobody"} {
			keys := make([]string, count)
			for i := range keys {
				keys[i] = fmt.Sprintf("%s-%d", prefix, i)
			}
			b.Run(fmt.Sprintf("overrides=%d/key=%s", count, prefix), func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					_, _ = p.Match(keys[i%count], "")
				}
			})
		}
	}
}
