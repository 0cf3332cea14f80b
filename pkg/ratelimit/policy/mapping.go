package policy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/internal/text"
)

// entry is one name of a mapping, with its value.
type entry struct {
	name string
	value
}

// entries lists a mapping in file order, with its "<<" merges applied. A name is a noun, such as "plan".
func (v value) entries(noun, mend string) ([]entry, error) {
	if v.node.Kind != yaml.MappingNode {
		return nil, v.refuse(mend)
	}
	return v.appendEntries(nil, noun, map[string]*yaml.Node{})
}

// appendEntries leaves each name to its owner: the first mapping to claim it.
func (v value) appendEntries(entries []entry, noun string, owners map[string]*yaml.Node) ([]entry, error) {
	if err := v.claimNames(noun, owners); err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := newValue(pair[0], v.path, pair[0].Line)
		child := newValue(pair[1], v.pathOf(key.node.Value), key.line)
		if key.node.Tag != mergeTag {
			if owners[key.node.Value] == pair[0] {
				// Nil keeps the name claimed, and unlisted if this mapping is merged in again.
				owners[key.node.Value] = nil
				entries = append(entries, entry{key.node.Value, child})
			}
			continue
		}
		sources := []*yaml.Node{child.node}
		if child.node.Kind == yaml.SequenceNode {
			sources = child.node.Content
		}
		for _, node := range sources {
			source := newValue(node, v.path, key.line)
			if source.node.Kind != yaml.MappingNode {
				return nil, child.refuse("merge a mapping or a list of mappings, as in <<: *defaults")
			}
			var err error
			if entries, err = source.appendEntries(entries, noun, owners); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

func (v value) claimNames(noun string, owners map[string]*yaml.Node) error {
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := newValue(pair[0], v.path, pair[0].Line)
		if key.node.Kind != yaml.ScalarNode {
			return key.errorf("has a list or a mapping as a %s name: put the name in quotes", noun)
		}
		name := key.node.Value
		if first, seen := lines[name]; seen {
			return key.errorf("has the %s %s twice, first on line %d: keep one", noun, quote(name), first)
		}
		lines[name] = key.line
		if _, claimed := owners[name]; !claimed && key.node.Tag != mergeTag {
			owners[name] = pair[0]
		}
	}
	return nil
}

func (v value) pathOf(name string) string {
	switch {
	case text.Identifier(name) != nil:
		return v.path + "[" + quote(name) + "]"
	case v.path == "":
		return name
	}
	return v.path + "." + name
}

// field says how to read one name of a mapping.
type field struct {
	name string
	// example is set for a required field.
	example string
	read    func(value) error
}

// into makes a field's read from a function that returns what it read.
func into[T any](target *T, read func(value) (T, error)) func(value) error {
	return func(v value) (err error) {
		*target, err = read(v)
		return err
	}
}

// fields reads a mapping that has no other names than these.
func (v value) fields(mend string, fields ...field) error {
	entries, err := v.entries("field", mend)
	if err != nil {
		return err
	}
	for _, e := range entries {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == e.name })
		if i < 0 {
			return v.unknownField(e, fields)
		}
		if err := fields[i].read(e.value); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if f.example != "" && !slices.ContainsFunc(entries, func(e entry) bool { return e.name == f.name }) {
			return v.errorf("has no %s: add it, as in %[1]s: %s", f.name, f.example)
		}
	}
	return nil
}

func (v value) unknownField(e entry, fields []field) error {
	mend := "use only " + quoteSome(fields, func(f field) string { return f.name })
	// Inside braces, "limit:5" is one name, and the comma of "1,000" starts another.
	switch {
	case e.null() && strings.Contains(e.name, ":"):
		mend = "put a space after the colon"
	case e.null() && strings.Trim(e.name, "0123456789") == "":
		mend = "write numbers without commas"
	}
	v.line = e.line
	return v.errorf("has the unknown field %s: %s", quote(e.name), mend)
}
