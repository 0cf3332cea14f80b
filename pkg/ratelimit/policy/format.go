package policy

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/text"
)

const (
	tierExample  = "{limit: 100, window: 1m}"
	tiersExample = "[" + tierExample + "]"
)

func readSet(root value) (*Set, error) {
	const mend = `put the policies under "policies:"`
	entries, err := root.entries("field", mend)
	if err != nil {
		return nil, err
	}
	var set *Set
	for _, e := range entries {
		switch {
		case e.name == "policies":
			if set, err = readPolicies(e.value); err != nil {
				return nil, err
			}
		case !strings.HasPrefix(e.name, "x-"):
			return nil, errorAt(e.line, `the file has the unknown field %s: indent it under "policies:", or start its name with "x-" if it only holds anchors`, quote(e.name))
		}
	}
	if set == nil {
		return nil, root.errorf("has no policies: %s", mend)
	}
	return set, nil
}

func readPolicies(v value) (*Set, error) {
	entries, err := v.entries("policy", `indent each policy's name under it, or write "policies: {}" to have none`)
	if err != nil {
		return nil, err
	}
	set := &Set{byName: make(map[string]*Policy, len(entries))}
	for _, e := range entries {
		p, err := readPolicy(e)
		if err != nil {
			return nil, err
		}
		set.all = append(set.all, p)
		set.byName[p.Name] = p
	}
	return set, nil
}

func readPolicy(e entry) (*Policy, error) {
	if err := text.Identifier(e.name); err != nil {
		return nil, e.errorf("has a bad name: %v", err)
	}
	p := &Policy{Name: e.name, OnError: Fail}
	return p, e.fields("indent its fields under it, as in limits: "+tiersExample,
		field{name: "limits", example: tiersExample, read: into(&p.Limits.Tiers, readTiers)},
		field{name: "plans", read: p.readPlans},
		field{name: "overrides", read: p.readOverrides},
		field{name: "on_error", read: into(&p.OnError, value.onError)},
		field{name: "shadow", read: into(&p.Shadow, value.boolean)},
		field{name: "block_for", read: into(&p.BlockFor, value.span)},
		field{name: "namespace", read: into(&p.Namespace, value.namespace)},
	)
}

func readTiers(v value) ([]Tier, error) {
	items, err := v.list("give a list of tiers, such as " + tiersExample)
	if err != nil {
		return nil, err
	}
	if len(items) == 0 || len(items) > MaxTiers {
		return nil, v.errorf("has %d tiers: give 1 to %d", len(items), MaxTiers)
	}
	tiers := make([]Tier, len(items))
	for i, item := range items {
		tier := &tiers[i]
		if err := item.fields("give a tier, such as "+tierExample,
			field{name: "limit", example: "100", read: into(&tier.Limit, value.units)},
			field{name: "window", example: "1m", read: into(&tier.Window, value.span)},
		); err != nil {
			return nil, err
		}
		if first := slices.IndexFunc(tiers[:i], func(t Tier) bool { return t.Window == tier.Window }); first >= 0 {
			return nil, item.errorf("has the same window, %s, as the tier on line %d: keep one", duration.Format(tier.Window), items[first].line)
		}
	}
	return tiers, nil
}

func (p *Policy) readPlans(v value) error {
	if v.null() {
		return nil
	}
	entries, err := v.entries("plan", "give each plan's name and its tiers, as in pro: "+tiersExample)
	if err != nil {
		return err
	}
	p.Plans, p.plans = make([]Rule, len(entries)), make(map[string]*Rule, len(entries))
	for i, e := range entries {
		if err := e.checkLength("has a name", e.name); err != nil {
			return err
		}
		tiers, err := readTiers(e.value)
		if err != nil {
			return err
		}
		p.Plans[i] = Rule{e.name, tiers}
		p.plans[e.name] = &p.Plans[i]
	}
	return nil
}

func (p *Policy) readOverrides(v value) error {
	if v.null() {
		return nil
	}
	items, err := v.list("give a list, such as [{key: tenant-7, unlimited: true}]")
	if err != nil {
		return err
	}
	p.Overrides, p.exact = make([]Rule, len(items)), make(map[string]*Rule, len(items))
	lines := make(map[string]int, len(items))
	for i, item := range items {
		rule := &p.Overrides[i]
		if *rule, err = readOverride(item); err != nil {
			return err
		}
		key := compile(rule.Name)
		if first, seen := lines[key.canonical()]; seen {
			return item.errorf("has the same key, %s, as the override on line %d: keep one", quote(rule.Name), first)
		}
		lines[key.canonical()] = item.line
		if key.exact() {
			p.exact[key[0]] = rule
		} else {
			p.patterns = append(p.patterns, patternRule{key, rule})
		}
	}
	return nil
}

func readOverride(v value) (rule Rule, err error) {
	var unlimited bool
	err = v.fields("give an override, such as {key: tenant-7, unlimited: true}",
		field{name: "key", example: "tenant-7", read: into(&rule.Name, value.key)},
		field{name: "limits", read: into(&rule.Tiers, readTiers)},
		field{name: "unlimited", read: into(&unlimited, value.boolean)},
	)
	switch {
	case err != nil:
	case unlimited && rule.Tiers != nil:
		err = v.errorf(`has both limits and "unlimited: true": keep one`)
	case !unlimited && rule.Tiers == nil:
		err = v.errorf(`has no limits: add them, or "unlimited: true"`)
	}
	return rule, err
}
