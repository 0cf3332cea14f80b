package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/pkg/fault"
)

var (
	errClosed     = fault.New(fault.Unavailable, "the sidecar is stopping: try again")
	errOutage     = fault.New(fault.Unavailable, "Redis is away, as the test asked")
	errOverloaded = fault.New(fault.Overloaded, "more than %d calls are waiting for Redis: slow down and try again", maxQueued)
)

// Replies with which Redis turns a script away, unrun, because of a passing state.
var passingStates = []string{"TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "READONLY", "BUSY", "NOREPLICAS", "OOM", "MISCONF", "max number of clients"}

// foreignData is the error that a script raises on a value that it did not write.
const foreignData = "FOREIGN"

func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

func isPassing(err error) bool {
	return slices.ContainsFunc(passingStates, func(state string) bool { return redis.HasErrorPrefix(err, state) })
}

// explain turns an error from the server at addr into one that tells the
// caller whether trying again can help.
func explain(addr string, err error) *fault.Error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	switch {
	case redis.IsAuthError(err) || redis.HasErrorPrefix(err, "AUTH"):
		return fault.New(fault.Misconfigured, "Redis at %s refused the credentials (%v): check the user and password in --redis and --redis-password-file", addr, err)
	case isTLSRefusal(err):
		return fault.New(fault.Misconfigured, "TLS with Redis at %s failed (%v): check --redis-ca-file, --redis-cert-file and --redis-key-file", addr, err)
	case isTimeout(err):
		return fault.New(fault.Unavailable, "Redis at %s did not answer within --redis-timeout: try again", addr)
	case !isReply(err):
		return fault.New(fault.Unavailable, "Redis at %s can't be reached (%v): try again", addr, err)
	case isPassing(err):
		return fault.New(fault.Unavailable, "Redis at %s can't serve now (%v): try again", addr, err)
	}
	return fault.New(fault.Misconfigured, "Redis at %s refused the call: %v", addr, err)
}

// explainOnKeys is explain for the reply to a script.
func explainOnKeys(addr string, c *Call, err error) *fault.Error {
	if message := err.Error(); strings.Contains(message, "WRONGTYPE") || strings.Contains(message, foreignData) {
		which := fmt.Sprintf("the Redis key %q", c.Key)
		if len(c.MoreKeys) > 0 {
			which = fmt.Sprintf("one of the Redis keys %q", append([]string{c.Key}, c.MoreKeys...))
		}
		return fault.New(fault.Misconfigured, "%s holds data that this version of Sluice did not write: delete it, or choose another --namespace", which)
	}
	return explain(addr, err)
}

func isTLSRefusal(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, ok := errors.AsType[*net.OpError](err)
	return untrusted || notTLS || ok && op.Op == "remote error"
}
