package history

import (
	"fmt"
	"strings"
	"time"
)

// Kind is the way in which a promise was broken.
type Kind string

// The kinds of Violation.
const (
	DoubleHolder Kind = "double holder"
	StaleToken   Kind = "token did not rise"
	OverLimit    Kind = "over the limit"
	FalseDenial  Kind = "denied although it fit"
)

// Violation is the first broken promise on one name or key.
type Violation struct {
	Kind       Kind
	Subject    string
	Operations []string
}

func (v Violation) String() string {
	return fmt.Sprintf("%s on %q:\n\t%s", v.Kind, v.Subject, strings.Join(v.Operations, "\n\t"))
}

// Span is a stretch of time, with both its ends.
type Span struct{ From, To time.Duration }

func (s Span) overlaps(other Span) bool { return s.From <= other.To && other.From <= s.To }

func (s Span) String() string { return fmt.Sprintf("%.4fs to %.4fs", s.From.Seconds(), s.To.Seconds()) }

func describe[T fmt.Stringer](operations []T) []string {
	lines := make([]string, len(operations))
	for i, operation := range operations {
		lines[i] = operation.String()
	}
	return lines
}
