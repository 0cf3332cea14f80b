package policy

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/text"
)

// text returns a scalar as it was written, so that 007 is not 7.
func (v value) text(mend string) (string, error) {
	switch {
	case v.node.Kind != yaml.ScalarNode || v.null():
		return "", v.refuse(mend)
	case v.node.Style&yaml.TaggedStyle != 0 && v.node.Tag != textTag:
		return "", v.errorf("has the YAML tag %s: remove it, or put text that starts with ! in quotes", quote(v.node.Tag))
	}
	return v.node.Value, nil
}

func (v value) boolean() (bool, error) {
	const mend = "write true or false, without quotes"
	written, err := v.text(mend)
	if err == nil && v.node.Tag != boolTag {
		err = v.refuse(mend)
	}
	return strings.EqualFold(written, "true"), err
}

var (
	// number allows an exponent, because Helm writes a million as 1e+06.
	number = regexp.MustCompile(`^\+?[0-9][0-9_]{0,30}(\.[0-9]{0,30})?([eE][-+]?[0-9]{1,2})?$`)
	// ambiguous is 010, which is 8 or 10, and 1.000, which is 1 or 1000.
	ambiguous = regexp.MustCompile(`^\+?(0[0-9_]|[1-9][0-9]{0,2}\.[0-9]{3}$)`)
	unitsMend = fmt.Sprintf("give a whole number from 0 to %d, in plain digits", int64(MaxUnits))
)

func (v value) units() (int64, error) {
	written, err := v.text(unitsMend)
	switch {
	case err != nil:
		return 0, err
	case !number.MatchString(written):
		return 0, v.refuse(unitsMend)
	case v.node.Tag == textTag:
		return 0, v.refuse("write the number without quotes")
	case ambiguous.MatchString(written):
		return 0, v.refuse("give a whole number, with no dot or leading zero")
	}
	n, ok := new(big.Rat).SetString(strings.ReplaceAll(written, "_", ""))
	if !ok || !n.IsInt() || n.Cmp(big.NewRat(MaxUnits, 1)) > 0 {
		return 0, v.refuse(unitsMend)
	}
	return n.Num().Int64(), nil
}

// span reads a window or a block_for, rounded up to whole milliseconds.
func (v value) span() (time.Duration, error) {
	written, err := v.text("give a duration, such as 1m")
	if err != nil {
		return 0, err
	}
	d, err := duration.Parse(written)
	if err != nil {
		return 0, v.refuse(err.Error())
	}
	if d < MinWindow || d > MaxWindow {
		return 0, v.refuse("give a duration from " + duration.Format(MinWindow) + " to " + duration.Format(MaxWindow))
	}
	return duration.FromMillis(duration.CeilMillis(d)), nil
}

func (v value) onError() (OnError, error) {
	const mend = "use error, deny, allow or local"
	written, err := v.text(mend)
	if err != nil {
		return "", err
	}
	switch mode := OnError(written); mode {
	case Fail, Deny, Allow, Local:
		return mode, nil
	}
	return "", v.refuse(mend)
}

func (v value) namespace() (string, error) {
	name, err := v.text("give a name, or remove the field to use the sidecar's own")
	if err != nil {
		return "", err
	}
	if err := text.Identifier(name); err != nil {
		return "", v.refuse(err.Error())
	}
	return name, nil
}

func (v value) key() (string, error) {
	key, err := v.text("give a key or a pattern, in quotes")
	if err != nil {
		return "", err
	}
	return key, v.checkLength("is", key)
}

// checkLength is all that a key or a plan's name needs: YAML is always UTF-8.
func (v value) checkLength(verb, s string) error {
	if s == "" || len(s) > text.MaxBytes {
		return v.errorf("%s %d bytes long: give 1 to %d", verb, len(s), text.MaxBytes)
	}
	return nil
}
