package policy

import (
	"fmt"
	"strings"
	"testing"
)

type badFile struct {
	why, content string
	line         int
	mention      string
}

// bomb has ten levels of ten aliases each, in a form such as "[%s]".
func bomb(form string) string {
	content := "x-0: &a0 {shadow: true}\n"
	for i := 1; i <= 10; i++ {
		content += fmt.Sprintf("x-%d: &a%[1]d %s\n", i, fmt.Sprintf(form, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10)))
	}
	return content + withFields("<<: *a10")
}

func badFiles() []badFile {
	return []badFile{
		{"empty", "", 1, `the file is empty: start it with "policies:"`},
		{"only comments", "# soon\n---\n", 1, "the file is empty"},
		{"nothing under policies", "\npolicies:\n", 2, `policies has no value: indent each policy's name under it, or write "policies: {}"`},
		{"only anchors", "x-a: 1", 1, "has no policies"},
		{"a list", "- a", 1, "the file is a list"},
		{"not indented", "policies: {}\napi: {}", 2, `unknown field "api": indent it`},
		{"two documents", "policies: {}\n---\npolicies: {}", 3, "second YAML document"},
		{"too large", "policies: {}\n" + strings.Repeat("#", MaxFileBytes), 1, "larger than 8 MiB"},

		{"bad name", "policies:\n  a:b: {}", 2, `policies["a:b"] has a bad name: use 1 to 64 letters`},
		{"empty policy", "policies:\n  a:", 2, "policies.a has no value"},
		{"no limits", "policies:\n  a:\n    shadow: true", 2, "policies.a has no limits: add it, as in limits: [{"},
		{"two policies", withFields() + "  a: {}", 5, `the policy "a" twice, first on line 2`},
		{"two fields", withFields("limits: []"), 4, `the field "limits" twice, first on line 3`},
		{"unknown field", withFields("blockFor: 1m"), 4, `policies.a has the unknown field "blockFor": use only "limits", "plans"`},
		{"controls in a field", withFields(`"\e[2J": 1`), 4, `"\x1b[2J"`},
		{"a list as a name", withFields("[a]: 1"), 4, "put the name in quotes"},
		{"on_error", withFields("on_error: open"), 4, `policies.a.on_error is "open": use error, deny, allow or local`},
		{"shadow", withFields("shadow: yes"), 4, `shadow is "yes": write true or false`},
		{"block_for", withFields("block_for: 0s"), 4, `block_for is "0s": give a duration from 10ms to 366d`},
		{"namespace", withFields("namespace: a b"), 4, `namespace is "a b": use 1 to 64`},

		{"no tiers", "policies:\n  a: {limits: []}", 2, "limits has 0 tiers: give 1 to 16"},
		{"many tiers", withFields("plans: {p: [" + strings.Repeat("{},", 17) + "]}"), 4, "plans.p has 17 tiers"},
		{"tier without a list", "policies:\n  a:\n    limits: {limit: 1, window: 1s}", 3, "is a mapping: give a list of tiers"},
		{"one window twice", withTier("1", "60s") + "      - {limit: 2, window: 1m}", 5, "limits[1] has the same window, 1m, as the tier on line 4"},
		{"no window", withFields("plans: {p: [{limit: 1}]}"), 4, "plans.p[0] has no window"},
		{"no space", withFields("plans: {p: [{limit:1}]}"), 4, "space after the colon"},
		{"no unit", withTier("1", "60"), 4, `policies.a.limits[0].window is "60": write a number and a unit`},
		{"short window", withTier("1", "9.9ms"), 4, "from 10ms to 366d"},
		{"long window", withTier("1", "366d1ms"), 4, "from 10ms to 366d"},
		{"fraction", withTier("1.5", "1s"), 4, `limit is "1.5": give a whole number`},
		{"negative", withTier("-1", "1s"), 4, "from 0 to 1000000000000"},
		{"huge", withTier("1000000000001", "1s"), 4, "from 0 to 1000000000000"},
		{"quoted number", withTier(`"5"`, "1s"), 4, "without quotes"},
		{"octal", withTier("010", "1s"), 4, "leading zero"},
		{"dot for thousands", withTier("1.000", "1s"), 4, "no dot"},
		{"comma for thousands", withTier("1,000", "1s"), 4, "without commas"},

		{"two plans", withFields("plans:", "  1: "+someTiers, `  "1": `+someTiers), 6, `the plan "1" twice, first on line 5`},
		{"empty plan name", withFields(`plans: {"": ` + someTiers + "}"), 4, "has a name 0 bytes long"},
		{"two overrides", withFields("overrides:", "- {key: a*, unlimited: true}", "- {key: a**, unlimited: true}"), 6, `same key, "a**", as the override on line 5`},
		{"no key", withFields("overrides: [{unlimited: true}]"), 4, "overrides[0] has no key"},
		{"null key", withFields("overrides: [{key: null}]"), 4, "key has no value"},
		{"tagged key", withFields("overrides: [{key: !a b}]"), 4, "YAML tag"},
		{"long key", withFields("overrides: [{key: " + strings.Repeat("é", 513) + "}]"), 4, "key is 1026 bytes long"},
		{"neither", withFields("overrides: [{key: a, unlimited: false}]"), 4, "has no limits"},
		{"both", withFields("overrides: [{key: a, unlimited: true, limits: " + someTiers + "}]"), 4, "has both"},

		{"merged text", withFields("<<: defaults"), 4, "merge a mapping"},
		{"cycle", "policies: &p\n  a:\n    <<: *p", 3, "inside its own anchor"},
		{"bomb", bomb("[%s]"), 7, "use fewer aliases"},
		{"merge bomb", bomb("{<<: [%s]}"), 7, "use fewer aliases"},

		{"tab", withFields("shadow: true") + "\tblock_for: 1m\n", 5, "indent with spaces"},
		{"indentation", withFields("shadow: true") + "   block_for: 1m\n  b: {}\n", 5, "check the indentation"},
		{"no-break space", withFields("shadow:\u00a0true", "block_for: 1m"), 4, "a plain space"},
		{"bare star", withFields("overrides:", "- key: *-eu", "  unlimited: true"), 5, "starts with * in quotes"},
		{"backslash", withFields("overrides:", `- key: "a\*"`), 5, "single quotes"},
		{"open bracket", withFields("plans: {p: "+someTiers, "shadow: true"), 4, "missing comma or bracket"},
		{"Latin-1", withFields("# caf\xe9", "shadow: true"), 4, "save the file as UTF-8"},
		{"bare star far down", manyOverrides(200) + "    - key: *-eu\n" + strings.Repeat("# more\n", 200), 205, "in quotes"},
		{"indentation far down", manyOverrides(200) + "   shadow: true\n", 205, "check the indentation"},
		{"open quote far up", withFields(`namespace: "a`) + strings.Repeat("    # more\n", 500), 4, "close the quote"},
	}
}

func TestErrorsGiveTheLineAndTheMend(t *testing.T) {
	for _, c := range badFiles() {
		t.Run(c.why, func(t *testing.T) {
			set, err := Parse("p.yaml", []byte(c.content))
			if set != nil {
				t.Fatal("the file was accepted")
			}
			wantMention(t, err, fmt.Sprintf("p.yaml:%d: ", c.line), c.mention)
		})
	}
}

func wantMention(t *testing.T, err error, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("want %q in the error: %v", mention, err)
		}
	}
}
