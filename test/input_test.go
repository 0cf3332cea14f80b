package test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

// The bound is in bytes, and each of these characters has two.
var (
	longestText = strings.Repeat("é", 512)
	tooLongText = longestText + "x"
)

// field is a table of JSON values for one field of a request that is otherwise good.
type field struct {
	path, name string
	// rest is the request's other fields. Any %s in it is replaced by a fresh name.
	rest              string
	accepted, refused []string
}

func (f field) body(value, freshName string) string {
	return fmt.Sprintf(`{%q:%s%s}`, f.name, value, strings.ReplaceAll(f.rest, "%s", freshName))
}

func fieldsWith(lease string) []field {
	goodText := []string{`"x"`, `"` + longestText + `"`, `"\u0000\n{}"`, `"\ud83d\udd11"`}
	badText := []string{`"` + tooLongText + `"`, "\"\xff\"", `"\ud83d"`, `7`, `true`, `["x"]`, `{}`}
	badName := append([]string{`""`, `null`}, badText...)
	badNumber := []string{`-1`, `1000000000001`, `1.5`, `1e99`, `18446744073709551617`, `"5"`, `true`, `[5]`}
	badDuration := func(more ...string) []string {
		return append(more, `10`, `"10"`, `""`, `"-1s"`, `"1 s"`, `"1w"`, `"soon"`, `"99999999999d"`, `true`)
	}
	badTTL := badDuration(`"99ms"`, `"0s"`, `"24h1ms"`)
	badLease := []string{`""`, `null`, `"nonsense"`, `7`, `"` + lease[:len(lease)-1] + `"`, `"` + lease + `A"`}
	namesOf := func(count int) string { return jsonOf(numbered("n", count)) }
	fields := []field{
		{acquirePath, "name", ``, goodText, badName},
		{acquirePath, "owner", `,"name":"%s"`, append([]string{`""`, `null`}, goodText...), badText},
		// The wait lets a busy machine try again, if the shortest lease is spent before it is confirmed.
		{acquirePath, "ttl", `,"name":"%s","wait":"20s"`, []string{`"100ms"`, `"24h"`, `"1d"`, `null`}, badTTL},
		{extendPath, "ttl", `,"lease":"` + lease + `"`, []string{`"24h"`, `null`}, badTTL},
		{extendPath, "lease", ``, nil, badLease},
		{releasePath, "lease", ``, nil, badLease},
		{holdPath, "lease", ``, []string{`"` + lease + `"`}, badLease[2:]},
		{holdPath, "name", ``, []string{`"held"`}, badName},
		{holdPath, "ttl", `,"name":"held %s"`, []string{`"24h"`, `null`}, badTTL},
		{holdPath, "max_hold", `,"name":"%s"`, []string{`"100ms"`, `"366d"`, `null`}, badDuration(`"99ms"`, `"0s"`, `"366d1ms"`)},
		{breakPath, "name", ``, goodText, badName},
		{breakPath, "token", `,"name":"%s"`, []string{`1`, `9007199254740991`, `null`}, []string{`0`, `-1`, `9007199254740992`, `1.5`, `"5"`, `[5]`}},
	}
	for _, path := range []string{checkPath, peekPath, recordPath, resetPath} {
		fresh := `,"key":"` + path + `%s"`
		fields = append(fields,
			field{path, "key", `,"limit":5,"window":"1m"`, goodText, badName},
			field{path, "limit", fresh + `,"window":"1m"`, []string{`1`, `1000000000000`, `100.0`, `1e2`}, append([]string{`null`}, badNumber...)},
			field{path, "cost", fresh + `,"limit":1000000000000,"window":"1m"`, []string{`1`, `1000000000000`, `null`}, append([]string{`0`}, badNumber...)},
			field{path, "window", fresh + `,"limit":5`, []string{`"10ms"`, `"366d"`, `"1h30m"`, `"1d12h"`, `"1.5s"`}, badDuration(`"9ms"`, `"0s"`, `"366d1ms"`, `null`)},
			field{path, "policy", fresh + `,"limit":5,"window":"1m"`, []string{`null`}, []string{`"api"`, `7`}},
			field{path, "plan", fresh + `,"limit":5,"window":"1m"`, []string{`null`}, []string{`"pro"`, `7`}},
		)
	}
	goodWait, badWait := []string{`"0s"`, `"24h"`, `null`}, badDuration(`"24h1ms"`)
	listOf := func(count int) string {
		return "[" + strings.Join(slices.Repeat([]string{roomyCheck}, count), ",") + "]"
	}
	fields = append(fields,
		field{acquirePath, "wait", `,"name":"%s"`, goodWait, badWait},
		field{checkPath, "wait", `,"key":"%s","limit":5,"window":"1m"`, goodWait, badWait},
		field{checkAllPath, "wait", `,"checks":` + listOf(1), goodWait, badWait},
		field{checkAllPath, "checks", ``, []string{listOf(1), listOf(maxChecks)}, []string{listOf(0), listOf(maxChecks + 1), roomyCheck, `null`, `[null]`, `[7]`, `"x"`}},
		field{settlePath, "cost", `,"key":"k","limit":5,"window":"1m","charge":"c"`, nil, append([]string{`null`}, badNumber...)},
		field{settlePath, "charge", `,"key":"k","limit":5,"window":"1m","cost":0`, nil, []string{`""`, `null`, `"nonsense"`, `7`, `"` + lease + `"`}},
	)
	badNames := []string{`[]`, namesOf(maxNames + 1), `"x"`, `{}`, `[""]`, `["x",null]`, `["x",7]`, `["x","` + tooLongText + `"]`, "[\"\xff\"]"}
	for _, path := range []string{acquirePath, holdPath} {
		named := `,"name":"` + path + `%s"`
		// Shared, because the lists overlap.
		fields = append(fields,
			field{path, "names", `,"shared":true`, []string{namesOf(1), namesOf(maxNames), jsonOf(numbered(longestText[4:], maxNames))}, badNames},
			field{path, "shared", named, []string{`true`, `false`, `null`}, []string{`1`, `"true"`, `[]`}},
			field{path, "permits", named, []string{`1`, `10000`, `1e1`, `null`}, append([]string{`0`, `10001`}, badNumber...)},
		)
	}
	return fields
}

func TestInputJustInsideItsBounds(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		s := newFleet(t, env.URL).start(t)
		for _, f := range fieldsWith(s.hold(t, "extended").Lease) {
			for i, value := range f.accepted {
				if r := s.post(t, f.path, f.body(value, fmt.Sprint(f.name, i))); r.status != http.StatusOK {
					t.Errorf("%s with %s %.40s: got %d %s", f.path, f.name, value, r.status, r.body)
				}
			}
		}
		wantEqual(t, "name", s.inspect(t, longestText).Name, longestText)
		s.get(t, listPath+"?prefix="+url.QueryEscape(longestText)).wantStatus(t, http.StatusOK)
	})
}

func TestBodiesAsToolsSendThem(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "embedded").start(t)
	for _, contentType := range []string{"application/json", "application/x-www-form-urlencoded", "text/plain; charset=utf-8", "multipart/form-data", "nonsense"} {
		s.with("Content-Type", contentType).post(t, checkPath, roomyCheck).wantStatus(t, http.StatusOK)
	}
	for _, body := range []string{byteOrderMark + roomyCheck, "\r\n " + roomyCheck + "\r\n", padded(roomyCheck, maxBodyBytes)} {
		s.post(t, checkPath, body).wantStatus(t, http.StatusOK)
		s.with("Transfer-Encoding", "chunked").post(t, checkPath, body).wantStatus(t, http.StatusOK)
	}
}

func padded(body string, size int) string { return body + strings.Repeat(" ", size-len(body)) }

func TestBadInputIsExplainedAndChangesNothing(t *testing.T) {
	t.Parallel()
	env := redistest.Shared(t, "single")
	f := newFleet(t, env.URL)
	s := f.start(t)
	lease := fleetOn(t, "embedded").start(t).hold(t, "elsewhere").Lease

	for _, field := range fieldsWith(lease) {
		for _, value := range field.refused {
			t.Run(fmt.Sprintf("%s %s %.20s", field.path, field.name, value), func(t *testing.T) {
				r := s.post(t, field.path, field.body(value, "k"))
				r.wantError(t, http.StatusBadRequest, "invalid_request", field.name)
				wantEqual(t, "the reply quotes the lease", strings.Contains(r.body, lease[:len(lease)/2]), false)
			})
		}
	}

	for _, bad := range []struct{ target, body, mention string }{
		{checkPath, `{"limit":5,"window":"1m"}`, "key is required"},
		{checkPath, `{"key":"k","window":"1m"}`, "limit is required"},
		{checkPath, `{"key":"k","limit":5}`, "window is required"},
		{checkAllPath, `{}`, "checks"},
		{checkAllPath, roomyCheck, `unknown field "key": the fields are checks, wait`},
		{checkAllPath, checksOf(roomyCheck, `{"key":"k","cots":2}`), `unknown field "checks[1].cots": the fields are key, limit`},
		{checkAllPath, checksOf(roomyCheck, `{"key":"k","wait":"1s"}`), `unknown field "checks[1].wait"`},
		{checkAllPath, checksOf(roomyCheck, `{"key":"k","key":"l"}`), `"checks[1].key" is given twice`},
		{checkAllPath, checksOf(roomyCheck, `{"key":"k","limit":5,"window":"1m","cost":1.5}`), "checks[1].cost is 1.5"},
		{checkAllPath, checksOf(roomyCheck, `{"key":"k","limit":5,"window":"1m","cost":0}`), "checks[1]: cost is 0"},
		{peekPath, `{"key":"k","limit":5,"window":"1m","wait":"1s"}`, `unknown field "wait"`},
		{recordPath, `{"key":"k","limit":5,"window":"1m","wait":"1s"}`, `unknown field "wait"`},
		{resetPath, `{"key":"k","limit":5,"window":"1m","wait":"1s"}`, `unknown field "wait"`},
		{settlePath, `{"key":"k","limit":5,"window":"1m","wait":"1s"}`, `unknown field "wait": the fields are key, limit, window, policy, plan, cost, charge`},
		{settlePath, `{"key":"k","limit":5,"window":"1m","charge":"c"}`, "cost is required"},
		{settlePath, `{"key":"k","limit":5,"window":"1m","cost":1}`, "charge is required"},
		{recordPath, `{"key":"k","limit":5,"window":"1m","charge":"c"}`, `unknown field "charge"`},
		{acquirePath, `{}`, "name is required"},
		{extendPath, `{}`, "lease is required"},
		{releasePath, `{}`, "lease is required"},
		{holdPath, `{}`, "name is required"},
		{breakPath, `{"token":5}`, "name is required"},
		{acquirePath, `{"name":"k","names":["l"]}`, "name and names"},
		{acquirePath, `{"name":"k","shared":true,"permits":2}`, "shared and permits"},
		{acquirePath, `{"name":"k","max_hold":"1m"}`, `unknown field "max_hold"`},
		{acquirePath, leaseBody(lease), `unknown field "lease"`},
		{breakPath, `{"names":["k"]}`, `unknown field "names"`},
		{holdPath, `{"name":"k","lease":"` + lease + `"}`, "only ttl and max_hold"},
		{holdPath, `{"names":["k"],"lease":"` + lease + `"}`, "only ttl and max_hold"},
		{holdPath, `{"wait":"1s","lease":"` + lease + `"}`, "only ttl and max_hold"},
		{holdPath, `{"shared":true,"lease":"` + lease + `"}`, "only ttl and max_hold"},
		{holdPath, `{"permits":2,"lease":"` + lease + `"}`, "only ttl and max_hold"},
		{holdPath, `{"owner":"o","lease":"` + lease + `"}`, "only ttl and max_hold"},
		{holdPath, `{"ttl":"99ms","lease":"` + lease + `"}`, "ttl"},
		{checkPath, `{"key":"k","limit":5,"window":"1m","cots":2}`, `unknown field "cots"`},
		{checkPath, `{"Key":"k","limit":5,"window":"1m"}`, `unknown field "Key"`},
		{acquirePath, `{"name":"k","tll":"1m"}`, `unknown field "tll"`},
		{extendPath, `{"lease":"` + lease + `","wait":"1m"}`, `unknown field "wait"`},
		{releasePath, `{"lease":"` + lease + `","ttl":"1m"}`, `unknown field "ttl"`},
		{checkPath, `{"key":"k","limit":5,"limit":6,"window":"1m"}`, `"limit" is given twice`},
		{acquirePath, `{"name":"k","n\u0061me":"l"}`, `"name" is given twice`},
		{acquirePath, ``, "JSON"},
		{acquirePath, `name=k`, "JSON"},
		{acquirePath, `{"name":"k"`, "JSON"},
		{acquirePath, `{"name":"k"}{"name":"l"}`, "JSON"},
		{acquirePath, `[{"name":"k"}]`, "JSON object"},
		{acquirePath, `null`, "name"},
		{acquirePath + "?wait=5s", `{"name":"k"}`, "query"},
	} {
		t.Run(fmt.Sprintf("%s %.40s", bad.target, bad.body), func(t *testing.T) {
			s.post(t, bad.target, bad.body).wantError(t, http.StatusBadRequest, "invalid_request", bad.mention)
		})
	}

	for query, mention := range map[string]string{
		"":                                  "name is required",
		"name=":                             "name is required",
		"name=%ff":                          "name",
		"name=%zz":                          "query",
		"name=a&name=b":                     `"name" is given twice`,
		"name=a&owner=b":                    `unknown parameter "owner"`,
		"name=" + strings.Repeat("x", 1025): "name",
	} {
		t.Run(fmt.Sprintf("inspect %.20s", query), func(t *testing.T) {
			s.get(t, inspectPath+"?"+query).wantError(t, http.StatusBadRequest, "invalid_request", mention)
		})
	}

	for query, mention := range map[string]string{
		"prefix=%ff":                          "prefix",
		"prefix=" + strings.Repeat("x", 1025): "prefix",
		"prefix=a&prefix=b":                   `"prefix" is given twice`,
		"name=a":                              `unknown parameter "name"`,
		"cursor=nonsense":                     "cursor",
		"cursor=%21":                          "cursor",
		// These have a cursor's length, and a server or a slot that doesn't exist.
		"cursor=AQAAAAAAAAAAAAA": "cursor",
		"cursor=AEAAAAAAAAAAAAA": "cursor",
	} {
		t.Run(fmt.Sprintf("list %.22s", query), func(t *testing.T) {
			s.get(t, listPath+"?"+query).wantError(t, http.StatusBadRequest, "invalid_request", mention)
		})
	}

	t.Run("too large", func(t *testing.T) {
		for _, d := range []door{s.door, s.with("Transfer-Encoding", "chunked")} {
			d.post(t, checkPath, padded(roomyCheck, maxBodyBytes+1)).wantError(t, http.StatusRequestEntityTooLarge, "too_large", "body")
		}
	})

	t.Run("no such path", func(t *testing.T) {
		for _, path := range []string{"/", "/v1/rate", checkPath + "/", "/v2/rate/check", "/healthz"} {
			s.post(t, path, roomyCheck).wantError(t, http.StatusNotFound, "not_found", path)
		}
	})

	t.Run("wrong method", func(t *testing.T) {
		for _, wrong := range []struct{ method, path, allowed string }{
			{http.MethodGet, checkPath, http.MethodPost},
			{http.MethodPost, policiesPath, http.MethodGet},
			{http.MethodPut, acquirePath, http.MethodPost},
			{http.MethodDelete, releasePath, http.MethodPost},
			{http.MethodPost, inspectPath, http.MethodGet},
			{http.MethodDelete, listPath, http.MethodGet},
			{http.MethodGet, holdPath, http.MethodPost},
			{http.MethodGet, breakPath, http.MethodPost},
		} {
			r := s.send(t, wrong.method, wrong.path, `{"name":"k"}`)
			r.wantError(t, http.StatusMethodNotAllowed, "method_not_allowed", wrong.allowed)
			wantEqual(t, "Allow", r.header.Get("Allow"), wrong.allowed)
		}
	})

	if keys := keysOf(t, env.Rig, f); len(keys) > 0 {
		t.Errorf("bad input left keys in Redis: %q", keys)
	}
	s.post(t, checkPath, roomyCheck).wantStatus(t, http.StatusOK)
	wantEqual(t, "keys after a good check", len(keysOf(t, env.Rig, f)), 1)
}
