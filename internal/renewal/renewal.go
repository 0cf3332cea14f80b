// Package renewal says when a lease is renewed, and when its holder is told to
// stop. The Go client and the sidecar's holds both go by it.
package renewal

import "time"

const (
	// maxGap bounds how long a holder with a long TTL can be unaware of a loss.
	maxGap      = 10 * time.Second
	maxRetryGap = 200 * time.Millisecond
	// maxMargin is the most by which a holder is told early, to allow for a late timer.
	maxMargin = 250 * time.Millisecond
)

// Schedule follows one lease.
type Schedule struct{ deadline time.Time }

// Prolong takes a grant or a renewal into account, and returns the time until the next.
func (s *Schedule) Prolong(from time.Time, validFor time.Duration) time.Duration {
	if deadline := from.Add(validFor - min(validFor/20, maxMargin)); deadline.After(s.deadline) {
		s.deadline = deadline
	}
	return time.Until(from.Add(min(validFor/3, maxGap)))
}

// Retry returns the time until the next try, after a renewal has failed.
func (s *Schedule) Retry() time.Duration { return min(s.Left()/4+time.Millisecond, maxRetryGap) }

// Deadline is when the holder must be told to stop.
func (s *Schedule) Deadline() time.Time { return s.deadline }

// Left returns the time until the holder must be told to stop.
func (s *Schedule) Left() time.Duration { return time.Until(s.deadline) }
