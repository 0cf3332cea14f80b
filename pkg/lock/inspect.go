package lock

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

// A page ends once it has this many locks, or has taken this long.
const (
	pageLocks = 100
	pageTime  = 100 * time.Millisecond
)

// State is what anyone may know about a lock.
type State struct {
	Name    string
	Holders []fault.Holder
	Waiters int64
}

// Inspect says who holds a lock, and how many wait for it.
func (l *Locker) Inspect(ctx context.Context, name string) (State, error) {
	if err := cmp.Or(text.Required("name", name), ctx.Err()); err != nil {
		return State{}, err
	}
	r, _ := l.inspect(name)
	return State{name, r.holders, r.number}, r.Err
}

func (l *Locker) inspect(name string) (result, []result) {
	return l.poll(func(s *server) *store.Call { return s.inspect(name) })
}

// Page is a part of the list of locks. It can be empty without being the last.
type Page struct {
	// Locks are sorted within the page.
	Locks []State
	// Cursor leads to the next page. It is empty on the last.
	Cursor string
}

// bookmark is what a cursor says. Its zero value is both the start and the end.
type bookmark struct {
	Server uint8
	store.Position
}

// List returns a page of the held locks whose names start with prefix. A lock that
// is held throughout is on at least one page, unless its shard changes meanwhile.
func (l *Locker) List(ctx context.Context, prefix, cursor string) (page Page, err error) {
	at, err := l.parseCursor(cursor)
	if err := cmp.Or(text.Optional("prefix", prefix), err); err != nil {
		return Page{}, err
	}
	for began := time.Now(); len(page.Locks) < pageLocks && time.Since(began) < pageTime; {
		var found []State
		if found, at, err = l.listStep(prefix, at); cmp.Or(err, ctx.Err()) != nil {
			return Page{}, cmp.Or(err, ctx.Err())
		}
		if page.Locks = append(page.Locks, found...); at == (bookmark{}) {
			break
		}
	}
	slices.SortFunc(page.Locks, func(a, b State) int { return cmp.Compare(a.Name, b.Name) })
	if at != (bookmark{}) {
		packed, _ := binary.Append(nil, binary.BigEndian, at) // it has a fixed size
		page.Cursor = base64.RawURLEncoding.EncodeToString(packed)
	}
	return page, nil
}

func (l *Locker) parseCursor(cursor string) (at bookmark, err error) {
	if cursor == "" {
		return at, nil
	}
	packed, _ := base64.RawURLEncoding.DecodeString(cursor)
	if size, err := binary.Decode(packed, binary.BigEndian, &at); err != nil || size != len(packed) || int(at.Server) >= len(l.servers) {
		return at, fault.New(fault.InvalidRequest, "cursor is not one that Sluice made: start again without it")
	}
	return at, nil
}

func (l *Locker) listStep(prefix string, at bookmark) (found []State, next bookmark, err error) {
	names, position, err := l.servers[at.Server].store.ScanLocks(prefix, at.Position)
	if err != nil && l.isRedlock() {
		// While a majority answers, each lock is also on one of the other servers.
		majority, _ := l.inspect(prefix)
		position, err = store.Position{}, majority.Err
	}
	if err != nil {
		return nil, at, err
	}
	if next = (bookmark{at.Server, position}); position == (store.Position{}) {
		next.Server = uint8((int(at.Server) + 1) % len(l.servers))
	}

	results := make([]result, len(names))
	each(len(names), func(i int) {
		r, votes := l.inspect(names[i])
		// The first server that has a lock lists it.
		if !slices.ContainsFunc(votes[:at.Server], func(vote result) bool { return vote.holders != nil }) {
			results[i] = r
		}
	})
	for i, r := range results {
		// What Sluice did not write is no lock, and must not hide those that are.
		if r.Err != nil && !store.IsForeign(r.Err) {
			return nil, at, r.Err
		}
		if r.holders != nil && utf8.ValidString(names[i]) {
			found = append(found, State{names[i], r.holders, r.number})
		}
	}
	return found, next, nil
}
