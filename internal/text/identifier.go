package text

import (
	"errors"
	"regexp"
)

var (
	identifier    = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)
	errIdentifier = errors.New("use 1 to 64 letters, digits, dots, dashes or underscores")
)

// Identifier refuses a bad namespace or policy name. Both go into Redis keys as they
// are, so they can't contain the separator, a hash tag or a glob character.
func Identifier(name string) error {
	if !identifier.MatchString(name) {
		return errIdentifier
	}
	return nil
}
