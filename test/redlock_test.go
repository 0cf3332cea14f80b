package test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
)

func startVoters(t *testing.T) (rigs []*redisrig.Rig, urls []string) {
	t.Helper()
	for range 3 {
		rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
		rigs, urls = append(rigs, rig), append(urls, rig.URL)
	}
	return rigs, urls
}

func redlockFlags(urls ...string) (flags []string) {
	for _, url := range urls {
		flags = append(flags, "--redlock="+url)
	}
	return flags
}

func redlockVariable(urls ...string) []string {
	return []string{"SLUICE_REDLOCK=" + strings.Join(urls, ",")}
}

func TestRedlockSetting(t *testing.T) {
	t.Parallel()
	rigs, urls := startVoters(t)
	wantVoting := func(t *testing.T, env []string, flags ...string) {
		t.Helper()
		f, api := newFleet(t, "embedded"), door{addr: socketAddr(t)}
		flags = append(flags, "--redis=embedded", "--namespace="+f.namespace, "--http-addr="+api.addr, "--restart-grace=0", "--redis-timeout=10s")
		startProgram(t, binary, env, serveArgs(flags...)...).awaitOutput(t, "serving")
		api.hold(t, "job")
		for _, rig := range rigs {
			redistest.Eventually(t, "the lock to be on each server", func() bool { return len(keysOf(t, rig, f)) > 0 })
		}
	}
	t.Run("has a variable, with commas", func(t *testing.T) { wantVoting(t, redlockVariable(urls...)) })
	t.Run("has a flag that wins", func(t *testing.T) { wantVoting(t, redlockVariable("embedded"), redlockFlags(urls...)...) })

	withPassword := "redis://:" + password + "@" + rigs[0].Servers[0].Addr
	for why, c := range map[string]struct {
		urls    []string
		mention string
	}{
		"one server":       {urls[:1], "3 or more"},
		"two servers":      {urls[:2], "3 or more"},
		"a duplicate":      {[]string{urls[0], urls[1], urls[0]}, "twice"},
		"another database": {[]string{urls[0], urls[1], withPassword + "/1"}, "twice"},
		"embedded":         {[]string{urls[0], urls[1], "embedded"}, "embedded"},
		"a bad URL":        {[]string{urls[1], urls[2], withPassword + "x"}, "redis://"},
	} {
		t.Run("is refused with "+why, func(t *testing.T) {
			for _, output := range []string{
				wantExit(t, exitUsage, nil, serveArgs(append(redlockFlags(c.urls...), "--redis=embedded")...)...),
				wantExit(t, exitUsage, redlockVariable(c.urls...), serveArgs("--redis=embedded")...),
			} {
				complaint, _, _ := strings.Cut(output, "\n")
				wantMention(t, complaint, "--redlock", c.mention)
				wantEqual(t, "the output has the password", strings.Contains(output, password), false)
			}
		})
	}
}

func TestRedlockServesExclusiveLocksOnly(t *testing.T) {
	t.Parallel()
	_, urls := startVoters(t)
	// With private stores, only the voters connect the two.
	f := newFleet(t, "embedded")
	a, b := f.start(t, redlockFlags(urls...)...), f.start(t, redlockFlags(urls...)...)
	a.post(t, checkPath, roomyCheck).wantStatus(t, http.StatusOK)

	g := a.hold(t, "job")
	wantSame(t, "the holders' tokens", tokensOf(b.wantRefused(t, `"name":"job"`).Holders), []int64{g.Token})
	wantNearly(t, "valid_for_ms", b.extend(t, leaseBody(g.Lease)), time.Hour)
	wantEqual(t, "released", b.release(t, g.Lease), true)
	wantOver(t, a, "job", g)
	wantTokens(t, b, a.acquire(t, `"names":["x","y"],"permits":1`).Tokens, "x", "y")
	locks, _ := listAll(t, "", a, b)
	wantSame(t, "the names", sortedOnce(namesOf(locks)), []string{"job", "x", "y"})

	h := a.openHold(t, overHTTP, lasting("held"))
	b.breakLock(t, "held").want(t, h.Token)
	h.awaitLoss(t, "broken")

	for _, path := range []string{acquirePath, holdPath} {
		for _, mode := range []string{`"shared":true`, `"permits":2`} {
			a.post(t, path, `{"name":"book",`+mode+`}`).wantError(t, http.StatusBadRequest, "unsupported", "--redlock")
		}
	}
	_, err := pb.NewSluiceClient(a.dial(t)).Acquire(patient(t), &pb.AcquireRequest{Name: "book", Shared: true})
	wantGRPCError(t, err, codes.Unimplemented, "unsupported", "--redlock")
}
