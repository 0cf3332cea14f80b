package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/pkg/fault"
)

var (
	errClosed = fault.New(fault.Unavailable, "the sidecar is stopping: try again")
	errOutage = fault.New(fault.Unavailable, "Redis is away, as the test asked")
)

// Replies with which Redis turns a script away, unrun, because of a passing state.
var passingStates = []string{"TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "READONLY", "BUSY", "NOREPLICAS", "OOM", "MISCONF", "max number of clients"}

// Of those, the ones that a look at the topology can't mend.
var lingeringStates = []string{"LOADING", "BUSY", "NOREPLICAS", "OOM", "MISCONF"}

// signsOfForeignData are how a script fails on a value that it did not write: by
// Redis's check, by its own, or by reading past the value's end.
var signsOfForeignData = regexp.MustCompile(`WRONGTYPE|FOREIGN|: bad argument #|: attempt to `)

const foreignData = "holds data that this version of Sluice did not write: delete it, or choose another --namespace"

// IsForeign reports whether a call failed for what its own keys hold.
func IsForeign(err error) bool {
	return errors.Is(err, fault.Misconfigured) && strings.Contains(err.Error(), foreignData)
}

func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

func isPassing(err error) bool { return isOneOf(passingStates, err) }

func isOneOf(states []string, err error) bool {
	return slices.ContainsFunc(states, func(state string) bool { return redis.HasErrorPrefix(err, state) })
}

// explain turns an error from the server at addr into one that tells the
// caller whether trying again can help.
func explain(addr string, err error) *fault.Error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	switch {
	case redis.IsAuthError(err) || redis.HasErrorPrefix(err, "AUTH"):
		return fault.New(fault.Misconfigured, "Redis at %s refused the credentials (%v): check the user and password in --redis and --redis-password-file", addr, withoutArguments(err))
	case isTLSRefusal(err):
		return fault.New(fault.Misconfigured, "TLS with Redis at %s failed (%v): check --redis-ca-file, --redis-cert-file and --redis-key-file", addr, err)
	case isTimeout(err):
		return fault.New(fault.Unavailable, "Redis at %s did not answer within --redis-timeout: try again", addr)
	case !isReply(err):
		return fault.New(fault.Unavailable, "Redis at %s can't be reached (%v): try again", addr, err)
	case isPassing(err):
		return fault.New(fault.Unavailable, "Redis at %s can't serve now (%v): try again", addr, err)
	}
	return fault.New(fault.Misconfigured, "Redis at %s refused the call: %s", addr, withoutArguments(err))
}

// withoutArguments cuts what Redis quotes of a command that it doesn't know, which
// may be a password or a lease's id.
func withoutArguments(err error) string {
	message, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	return message
}

// explainOnKeys is explain for the reply to a script.
func explainOnKeys(addr string, c *Call, err error) *fault.Error {
	if signsOfForeignData.MatchString(withoutArguments(err)) {
		which := fmt.Sprintf("the Redis key %q", c.Key)
		if len(c.MoreKeys) > 0 {
			which = fmt.Sprintf("one of the Redis keys %q", append([]string{c.Key}, c.MoreKeys...))
		}
		return fault.New(fault.Misconfigured, "%s %s", which, foreignData)
	}
	return explain(addr, err)
}

func isTLSRefusal(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, ok := errors.AsType[*net.OpError](err)
	return untrusted || notTLS || ok && op.Op == "remote error"
}
