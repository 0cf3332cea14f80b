package redistest

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

const maxNamespaceLength = 40

var (
	namespaceCount  atomic.Uint64
	notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)
)

// Namespace returns a name that no other call in this binary returns: at most
// 40 characters of [a-z0-9-], starting with the test's name.
func Namespace(t testing.TB) string {
	suffix := fmt.Sprintf("-%d", namespaceCount.Add(1))
	name := notAlphanumeric.ReplaceAllString(strings.ToLower(t.Name()), "-")
	return name[:min(len(name), maxNamespaceLength-len(suffix))] + suffix
}
