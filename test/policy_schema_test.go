package test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/pkg/ratelimit/policy"
)

func TestPolicySchemaAgreesWithTheParser(t *testing.T) {
	t.Parallel()
	schema, err := jsonschema.NewCompiler().Compile("api/policies.schema.json")
	must(t, err)

	const tiers = "[{limit: 1, window: 1s}]"
	named := func(name string) string { return fmt.Sprintf("policies: {%q: {limits: %s}}", name, tiers) }
	field := func(field string) string { return "policies: {a: {limits: " + tiers + ", " + field + "}}" }
	override := func(fields string) string { return field("overrides: [{" + fields + "}]") }
	limits := func(list string) string { return "policies: {a: {limits: " + list + "}}" }
	limit := func(limit string) string { return limits("[{window: 1s, limit: " + limit + "}]") }
	window := func(window string) string { return limits("[{limit: 1, window: " + window + "}]") }
	manyTiers := func(count int) string {
		var list []string
		for i := range count {
			list = append(list, fmt.Sprintf("{limit: 1, window: %ds}", i+1))
		}
		return limits("[" + strings.Join(list, ",") + "]")
	}

	good := []string{
		"policies: {}", `{"policies": {}}`, "x-a: &a {limits: " + tiers + "}\npolicies: {a: {<<: *a}}",
		named("A.b_c-1"), named(strings.Repeat("n", 64)), manyTiers(policy.MaxTiers),
		limit("0"), limit("1000000000000"), limit("1e+06"), limit("5.0"),
		window("10ms"), window("366d"), window("1d12h"), window("1.5h"), window(".5s"), window("20000µs"),
		field("plans: {}"), field("plans: null"), field("plans: {'é b': " + tiers + "}"),
		field("overrides: []"), field("overrides: null"),
		field("on_error: error"), field("on_error: deny"), field("on_error: allow"), field("on_error: local"),
		field("shadow: false"), field("block_for: 15m"), field("namespace: shared"), field("namespace: 7"),
		override("key: 'a*', unlimited: true"), override("key: 007, limits: " + tiers),
		override("key: true, unlimited: false, limits: " + tiers), override("unlimited: true, key: " + strings.Repeat("k", 1024)),
	}
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(contentOf(t, "docs/policies.md"), -1) {
		good = append(good, example[1])
	}
	bad := []string{
		"", "{}", "[]", "policies:", "policies: []", "policies: {}\nother: 1", "policies: {a: null}", "policies: {a: {}}",
		named(""), named("a:b"), named("é"), named(strings.Repeat("n", 65)), manyTiers(0), manyTiers(policy.MaxTiers + 1),
		limits("{limit: 1, window: 1s}"), limits("[{limit: 1}]"), limits("[{window: 1s}]"), limits("[null]"),
		limits("[{limit: 1, window: 1s}, {limit: 1, window: 1s}]"), limit("1, burst: 2"),
		limit("-1"), limit("1.5"), limit("1000000000001"), limit("'5'"), limit("null"), limit("true"),
		window("60"), window("'60'"), window("-1s"), window("1 m"), window("1w"), window("1h1d"), window("s"),
		field("other: 1"), field("x-a: 1"), field("plans: []"), field("plans: {p: []}"), field("plans: {p: null}"),
		field("plans: {'': " + tiers + "}"), field("overrides: {}"), field("on_error: open"), field("on_error: null"),
		field("shadow: yes"), field("shadow: 'true'"), field("block_for: 0"), field("block_for: null"),
		field("namespace: ''"), field("namespace: 'a b'"), field("namespace: null"),
		override("key: a"), override("key: a, unlimited: false"), override("key: a, unlimited: true, limits: " + tiers),
		override("key: a, unlimited: true, other: 1"), override("unlimited: true"), override("unlimited: true, key: ''"),
		override("unlimited: true, key: [a]"), override("unlimited: true, key: " + strings.Repeat("k", 1025)),
	}
	// JSON Schema can't compare durations or keys, count bytes, or see how a number was spelled.
	beyondTheSchema := []string{
		window("9ms"), window("367d"), limits("[{limit: 1, window: 60s}, {limit: 2, window: 1m}]"),
		field("overrides: [{key: a, unlimited: true}, {key: a, limits: " + tiers + "}]"),
		override("unlimited: true, key: " + strings.Repeat("é", 513)), limit("010"),
	}

	for _, c := range []struct {
		files              []string
		byParser, bySchema bool
	}{{good, true, true}, {bad, false, false}, {beyondTheSchema, false, true}} {
		for _, file := range c.files {
			if _, err := policy.Parse("p.yaml", []byte(file)); (err == nil) != c.byParser {
				t.Errorf("the parser says %v of:\n%s", err, file)
			}
			var document any
			must(t, yaml.Unmarshal([]byte(file), &document))
			if err := schema.Validate(document); (err == nil) != c.bySchema {
				t.Errorf("the schema says %v of:\n%s", err, file)
			}
		}
	}
}
