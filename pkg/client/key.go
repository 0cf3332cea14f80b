package client

import "strings"

var partEscaper = strings.NewReplacer(`\`, `\\`, `:`, `\:`)

// Key makes one name or key from several parts, joined by colons. Different parts
// never give the same result, whatever they contain.
func Key(parts ...string) string {
	var key strings.Builder
	for i, part := range parts {
		if i > 0 {
			key.WriteByte(':')
		}
		if part == "" {
			// Otherwise one empty part would look like none.
			key.WriteString(`\0`)
		}
		key.WriteString(partEscaper.Replace(part))
	}
	return key.String()
}
