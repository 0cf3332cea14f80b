package store

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/pkg/fault"
)

//go:embed lua/scan.lua
var scanLua string

// scanStep keeps one step well under a millisecond of Redis's time.
const scanStep = "500"

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Position is how far a scan has come. A scan starts and ends at the zero Position.
type Position struct {
	// Slot is the first of the shard being scanned.
	Slot   uint16
	Cursor uint64
}

// ScanLocks takes one step through the names of the locks that have a key. As
// with Redis's SCAN, a step can find none, and a name can come twice.
func (s *Store) ScanLocks(prefix string, at Position) (names []string, next Position, err error) {
	if at.Slot >= slotCount {
		return nil, at, fault.New(fault.InvalidRequest, "cursor is not one that Sluice made: start again without it")
	}
	pattern := globEscaper.Replace(s.LockKey(prefix)) + "*"
	reply := s.Do(&Call{
		Class: Control, Script: s.scan, slot: int(at.Slot), Idempotent: true,
		Args: []string{strconv.FormatUint(at.Cursor, 10), pattern, scanStep},
	})
	if reply.Err != nil {
		return nil, at, reply.Err
	}
	field := func() string { return reply.Data.Text(int(reply.Data.Uint(4))) }
	next.Slot = at.Slot
	if next.Cursor, _ = strconv.ParseUint(field(), 10, 64); next.Cursor == 0 {
		next.Slot = s.layout.Load().shardAfter(at.Slot)
	}
	for len(reply.Data) > 0 {
		names = append(names, s.lockName(field()))
	}
	return names, next, nil
}

// shardAfter returns the first slot of the next shard, or 0 after the last.
func (l *layout) shardAfter(slot uint16) (next uint16) {
	for _, n := range l.primaries {
		if first := slices.Index(l.bySlot, n); first > int(slot) && (next == 0 || first < int(next)) {
			next = uint16(first)
		}
	}
	return next
}
