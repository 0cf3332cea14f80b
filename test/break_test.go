package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

// tokensOf returns them sorted.
func tokensOf(holders []holder) (tokens []int64) {
	for _, h := range holders {
		tokens = append(tokens, h.Token)
	}
	slices.Sort(tokens)
	return tokens
}

func (b breakage) want(t *testing.T, tokens ...int64) {
	t.Helper()
	wantEqual(t, "broken", b.Broken, len(tokens) > 0)
	wantSame(t, "the broken tokens", tokensOf(b.Holders), tokens)
}

func TestBreak(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newFleet(t, env.URL).start(t)
		breakToken := func(token int64) breakage {
			return decode[breakage](t, s.post(t, breakPath, fmt.Sprintf(`{"name":"book","token":%d}`, token)), http.StatusOK)
		}
		s.breakLock(t, "book").want(t)
		const reader = `"name":"book","shared":true`
		first, second, third := s.acquire(t, reader), s.acquire(t, reader), s.acquire(t, reader)
		waiter := s.queue(t.Context(), t, "book")

		breakToken(third.Token + 1).want(t)
		breakToken(second.Token).want(t, second.Token)
		wantPowerless(t, s, second)
		s.extend(t, leaseBody(first.Lease))

		s.breakLock(t, "book").want(t, first.Token, third.Token)
		next := awaitGrant(t, waiter)
		wantEqual(t, "the next token is larger", next.Token > third.Token, true)
		wantPowerless(t, s, first)
		breakToken(first.Token).want(t)
		wantEqual(t, "the holder's token", s.soleHolder(t, "book").Token, next.Token)
	})
}

func TestBreakIsLoggedOnOneHarmlessLine(t *testing.T) {
	t.Parallel()
	const name, owner = "job\x1b[2J\nlevel=INFO", "web\r\x00\a-1"
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			api := door{addr: socketAddr(t)}
			p := startProgram(t, binary, nil, serveArgs("--redis=embedded", "--redis-timeout=10s", "--log-format="+format, "--http-addr="+api.addr)...)
			p.awaitOutput(t, "serving")
			g := api.acquire(t, `"name":`+jsonOf(name)+`,"owner":`+jsonOf(owner))
			api.breakLock(t, "free")
			api.breakLock(t, name)

			log := p.output(t)
			wantNoControls(t, log)
			wantEqual(t, "the log has the lease", strings.Contains(log, g.Lease), false)
			wantEqual(t, "breaks in the log", strings.Count(log, "broken"), 1)
			for line := range strings.Lines(log) {
				if strings.Contains(line, "broken") {
					wantMention(t, line, "WARN", "job", `[2J\nlevel=INFO`, `web\r`, fmt.Sprint(g.Token))
				}
			}
		})
	}
}
