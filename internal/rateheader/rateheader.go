// Package rateheader writes the IETF rate-limit headers (draft 10). Their names
// may still change, so they are formatted here and nowhere else.
package rateheader

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/duration"
)

// inlinePolicy names a limit that the request itself gave.
const inlinePolicy = `"inline"`

// Quota is the state of one limit after a check.
type Quota struct {
	Limit     int64
	Window    time.Duration
	Remaining int64
	Reset     time.Duration
	// RetryAfter is zero unless the check was denied and waiting will help.
	RetryAfter time.Duration
}

// Set rounds times up to whole seconds, so a client that obeys them is never early.
func (q Quota) Set(header http.Header) {
	// Indexing keeps the draft's spelling, where Set would send "Ratelimit".
	header["RateLimit-Policy"] = []string{inlinePolicy + ";q=" + strconv.FormatInt(q.Limit, 10) + ";w=" + seconds(q.Window)}
	header["RateLimit"] = []string{inlinePolicy + ";r=" + strconv.FormatInt(q.Remaining, 10) + ";t=" + seconds(cmp.Or(q.RetryAfter, q.Reset))}
	if q.RetryAfter > 0 {
		header.Set("Retry-After", seconds(q.RetryAfter))
	}
}

func seconds(d time.Duration) string { return strconv.FormatInt(duration.Ceil(d, time.Second), 10) }
