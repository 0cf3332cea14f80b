package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

// awkwardNames would be taken for one another, or for syntax, by a careless key, pattern or header.
var awkwardNames = []string{"a", "a*", "a?", "[a]", `\a`, "{a}", "{a}b", "%7Ba%7D", "{}", "a:1", "a\r\nX-Injected: 1", "a\x1b[2J", "a\u009b2J", "a\x00"}

func TestAwkwardKeysStayText(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		f := newFleet(t, env.URL)
		s := f.start(t, "--policies="+fileWith(t, onePolicy(1)))
		for _, limit := range []string{`"policy":"api"`, `"limit":1,"window":"1h"`} {
			for _, key := range awkwardNames {
				check := fmt.Sprintf(`{"key":%s,%s}`, jsonOf(key), limit)
				for _, status := range []int{http.StatusOK, http.StatusTooManyRequests} {
					r := s.post(t, checkPath, check)
					r.wantStatus(t, status)
					wantNoControls(t, fmt.Sprint(r.header))
					wantEqual(t, "X-Injected", r.header.Get("X-Injected"), "")
				}
			}
		}
		if env.Rig != nil {
			keys := keysOf(t, env.Rig, f)
			wantEqual(t, "keys", len(keys), 2*len(awkwardNames))
			wantEqual(t, "a key has a hash tag", strings.ContainsAny(strings.Join(keys, ""), "{}"), false)
		}
	})
}

func TestAwkwardNamesStayTextOnATerminal(t *testing.T) {
	t.Parallel()
	s, name := fleetOn(t, "embedded").start(t), "a\x1b[2J\r\u009b\a"
	s.acquire(t, `"name":`+jsonOf(name)+`,"owner":`+jsonOf(name))
	const refused = 75
	for _, c := range []struct {
		code int
		args []string
	}{
		{refused, []string{"lock", name, "--", "true"}},
		{0, []string{"locks"}},
		{0, []string{"locks", "--json"}},
		{refused, []string{"check", name, "--limit=0", "--window=1h"}},
		{0, []string{"reset", name, "--limit=1", "--window=1h"}},
		{0, []string{"break", name}},
		{0, []string{"break", name}},
	} {
		wantNoControls(t, wantExit(t, c.code, []string{"SLUICE_GRPC_ADDR=" + s.GRPC}, c.args...))
	}
}
