package ratelimit

import (
	"crypto/rand"
	"sync"
)

// maxUnusedMarks bounds each of the two generations.
const maxUnusedMarks = 20_000

// unusedMarks are those of the settles that failed and left the log as it was. Redis
// may have such a mark, or may yet get it, so a repeat must bring the same one.
type unusedMarks struct {
	mu            sync.Mutex
	recent, older map[uint64]string
}

// take gives the charge's mark to one caller, and new ones to any others.
func (u *unusedMarks) take(charge uint64) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, marks := range []map[uint64]string{u.recent, u.older} {
		if mark, found := marks[charge]; found {
			delete(marks, charge)
			return mark
		}
	}
	return rand.Text()[:16]
}

func (u *unusedMarks) putBack(charge uint64, mark string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.recent == nil || len(u.recent) >= maxUnusedMarks {
		u.older, u.recent = u.recent, map[uint64]string{}
	}
	u.recent[charge] = mark
}
