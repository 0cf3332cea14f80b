package store

import (
	_ "embed"
	"slices"
	"strconv"
	"sync"
	"time"
)

//go:embed lua/info.lua
var infoLua string

// RestartGrace is how long a server that has started grants nothing. The embedded
// store, which can't restart, has none.
func (s *Store) RestartGrace() time.Duration {
	if s.embedded != nil {
		return 0
	}
	return *s.options.RestartGrace
}

// Start is one run of a server, from its start to its end.
type Start struct {
	ID string
	// Time is no earlier than the real one.
	Time time.Time
}

// Starts says, for one moment, when the primaries started.
type Starts struct {
	layout *layout
	byNode []Start
}

// Starts asks every primary. One that doesn't answer, or doesn't say, has the zero Start.
func (s *Store) Starts() Starts {
	layout := s.layout.Load()
	if layout == nil {
		return Starts{}
	}
	starts := Starts{layout, make([]Start, len(layout.primaries))}
	var asking sync.WaitGroup
	for i, n := range layout.primaries {
		asking.Add(1)
		s.Start(&Call{Class: Control, Script: s.info, slot: max(slices.Index(layout.bySlot, n), 0), Idempotent: true}, func(reply Reply) {
			defer asking.Done()
			// A call that was put off may have been answered by a successor.
			if info := string(reply.Data); !n.retired.Load() {
				starts.byNode[i] = Start{infoField(info, "run_id"), startTime(info)}
			}
		})
	}
	asking.Wait()
	return starts
}

// All has a Start for each primary.
func (s Starts) All() []Start { return s.byNode }

// Of returns the Start of the key's primary.
func (s Starts) Of(key string) Start {
	if n := s.layout.owner(&Call{Key: key}); n != nil {
		return s.byNode[slices.Index(s.layout.primaries, n)]
	}
	return Start{}
}

// startTime is zero if the server doesn't tell its uptime.
func startTime(info string) time.Time {
	uptime, err := strconv.Atoi(infoField(info, "uptime_in_seconds"))
	if err != nil {
		return time.Time{}
	}
	// Uptime is a difference of whole seconds, so it can be almost one too high.
	return time.Now().Add(-time.Duration(max(uptime-1, 0)) * time.Second)
}
