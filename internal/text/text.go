// Package text holds the rule for the names, keys and owners that users choose.
package text

import (
	"strconv"
	"unicode/utf8"

	"github.com/sluice/sluice/pkg/fault"
)

const (
	// MaxBytes is the longest name, key or owner.
	MaxBytes = 1024
	// MaxNames is the most that one lease can have.
	MaxNames = 64
)

// Required is Optional for a field that must be given.
func Required(field, value string) error {
	if value == "" {
		return fault.New(fault.InvalidRequest, "%s is required: give 1 to %d bytes of UTF-8", field, MaxBytes)
	}
	return Optional(field, value)
}

// Optional refuses a value that is too long or is not UTF-8.
func Optional(field, value string) error {
	if len(value) > MaxBytes {
		return fault.New(fault.InvalidRequest, "%s is %d bytes long: shorten or hash it to at most %d", field, len(value), MaxBytes)
	}
	if !utf8.ValidString(value) {
		return fault.New(fault.InvalidRequest, "%s is not valid UTF-8: encode binary data as hex or base64", field)
	}
	return nil
}

// Names refuses a list of names that is empty or too long, or has a bad name.
func Names(names []string) error {
	if len(names) == 0 || len(names) > MaxNames {
		return fault.New(fault.InvalidRequest, "names has %d entries: give 1 to %d", len(names), MaxNames)
	}
	for i, name := range names {
		if Required("", name) != nil {
			return Required("names["+strconv.Itoa(i)+"]", name)
		}
	}
	return nil
}
