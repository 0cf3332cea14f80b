// Package fault is the one error type that every part of Sluice returns. Its
// codes are the ones that HTTP and gRPC callers see.
package fault

import (
	"errors"
	"fmt"
	"time"
)

// Code names a kind of failure. It is an error itself, so that
// errors.Is(err, fault.LockHeld) works.
type Code string

// The codes that a call can fail with.
const (
	InvalidRequest   Code = "invalid_request"
	UnknownPolicy    Code = "unknown_policy"
	Unsupported      Code = "unsupported"
	Unauthenticated  Code = "unauthenticated"
	Forbidden        Code = "forbidden"
	NotFound         Code = "not_found"
	MethodNotAllowed Code = "method_not_allowed"
	TooLarge         Code = "too_large"
	LockHeld         Code = "lock_held"
	LeaseLost        Code = "lease_lost"
	Misconfigured    Code = "misconfigured"
	Unavailable      Code = "unavailable"
	Overloaded       Code = "overloaded"
)

func (c Code) Error() string { return string(c) }

// Holder describes one grant of a lock, without the lease that controls it.
type Holder struct {
	Owner     string
	Token     int64
	ExpiresIn time.Duration
}

// Error is a failure with its code and a message that names the mend.
type Error struct {
	Code    Code
	Message string
	// Holders says who has the lock, when Code is LockHeld.
	Holders []Holder
}

// New formats an Error.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// From returns the Error inside err. Anything else, such as a cancelled
// context, becomes Unavailable: the call got no answer.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Code: Unavailable, Message: err.Error()}
}
