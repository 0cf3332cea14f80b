package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// readDocument returns the root of the file's only document.
func readDocument(data []byte) (*yaml.Node, error) {
	data = respellJSON(data)
	unread := bytes.NewReader(data)
	roots, err := decode(unread)
	switch {
	case err != nil:
		return nil, syntaxError(data, len(data)-unread.Len(), err)
	case len(roots) == 0:
		return nil, errorAt(1, `the file is empty: start it with "policies:", or write "policies: {}" to have none`)
	case len(roots) > 1:
		return nil, errorAt(roots[1].Line, `a second YAML document starts here: remove the "---", and put all policies under one "policies:"`)
	}
	return roots[0], nil
}

// decode returns up to two documents. It skips empty ones, such as a last "---" makes.
func decode(input io.Reader) (roots []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(input); len(roots) < 2; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.Tag != nullTag {
			roots = append(roots, root)
		}
	}
	return roots, nil
}

// jsonEscape also matches an escaped backslash, so as to step over it.
var jsonEscape = regexp.MustCompile(`\\[\\/]|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`)

// respellJSON replaces the escapes that the YAML library lacks: PHP's \/, and the surrogate
// pairs in which Python writes an emoji.
func respellJSON(data []byte) []byte {
	if !jsontext.Value(bytes.TrimPrefix(data, []byte("\ufeff"))).IsValid(jsontext.AllowDuplicateNames(true)) {
		return data
	}
	return jsonEscape.ReplaceAllFunc(data, func(escape []byte) []byte {
		switch string(escape) {
		case `\\`:
			return escape
		case `\/`:
			return escape[1:]
		}
		high, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
		low, _ := strconv.ParseUint(string(escape[8:]), 16, 16)
		return fmt.Appendf(nil, `\U%08X`, utf16.DecodeRune(rune(high), rune(low)))
	})
}
