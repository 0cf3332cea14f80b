package policy

import (
	"cmp"
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
	boolTag  = "!!bool"
	textTag  = "!!str"
)

// value is a YAML node that knows its place, for errors.
type value struct {
	// node is never an alias.
	node *yaml.Node
	// path is such as policies.api.limits[0].window.
	path string
	line int
}

func newValue(node *yaml.Node, path string, line int) value {
	return value{cmp.Or(node.Alias, node), path, line}
}

func (v value) errorf(format string, args ...any) error {
	return errorAt(v.line, "%s %s", cmp.Or(v.path, "the file"), fmt.Sprintf(format, args...))
}

// refuse says what v is, and how to mend it.
func (v value) refuse(mend string) error {
	switch {
	case v.node.Kind == yaml.MappingNode:
		return v.errorf("is a mapping: %s", mend)
	case v.node.Kind == yaml.SequenceNode:
		return v.errorf("is a list: %s", mend)
	case v.null():
		return v.errorf("has no value: %s", mend)
	}
	return v.errorf("is %s: %s", quote(v.node.Value), mend)
}

func (v value) null() bool { return v.node.Tag == nullTag }

func (v value) list(mend string) ([]value, error) {
	if v.node.Kind != yaml.SequenceNode {
		return nil, v.refuse(mend)
	}
	items := make([]value, len(v.node.Content))
	for i, item := range v.node.Content {
		items[i] = newValue(item, v.path+"["+strconv.Itoa(i)+"]", item.Line)
	}
	return items, nil
}
