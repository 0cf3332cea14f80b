package examples

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

const (
	jobLock         = "nightly-report"
	exitNotAcquired = 75
	exitLost        = 76
	endlessSteps    = 1_000_000
	// With longTTL, nothing that a test sees can come from a lease running out.
	longTTL = time.Hour
)

// job is one language's version of the same program.
type job struct {
	language, interpreter, source string
	// step is the least time that a step takes.
	step time.Duration
	// busy is what it says when another has the lock.
	busy string
}

var (
	holdJobs = []job{
		{"python", "python3", "python/hold.py", 100 * time.Millisecond, `409 {"error":{"code":"lock_held"`},
		{"java", "java", "java/Hold.java", 100 * time.Millisecond, `409 {"error":{"code":"lock_held"`},
	}
	allJobs = append([]job{{"shell", "sh", "shell/job.sh", time.Second, "rival"}}, holdJobs...)
)

func each(t *testing.T, jobs []job, test func(*testing.T, job)) {
	t.Parallel()
	for _, j := range jobs {
		t.Run(j.language, func(t *testing.T) {
			t.Parallel()
			test(t, j)
		})
	}
}

func (j job) start(t *testing.T, env []string, steps int, ttl time.Duration) *program {
	t.Helper()
	variable := "SLUICE_TEST_" + strings.ToUpper(j.language)
	interpreter, err := exec.LookPath(cmp.Or(os.Getenv(variable), j.interpreter))
	if err != nil {
		t.Fatalf("%v\nRun \"make test\", which gets %s, or install it and put it on PATH or in %s.", err, j.interpreter, variable)
	}
	return start(t, env, interpreter, j.source, fmt.Sprint(steps), ttl.String())
}

func stepsDone(p *program) int { return strings.Count(p.output(), " with token ") }

func TestJobFinishesAndFreesTheLock(t *testing.T) {
	each(t, allJobs, func(t *testing.T, j job) {
		s := startSidecar(t)
		p := j.start(t, s.env(), 2, longTTL)
		p.expectExit(0, "finished")
		if got := stepsDone(p); got != 2 {
			t.Errorf("did %d steps, want 2", got)
		}
		s.awaitFree(jobLock)
	})
}

func TestJobRefusesABusyLock(t *testing.T) {
	each(t, allJobs, func(t *testing.T, j job) {
		s := startSidecar(t)
		_, err := s.client.TryLock(t.Context(), jobLock, client.Owner("rival"), client.TTL(longTTL))
		must(t, err)
		// An outer "sidecar lock" sets SLUICE_TOKEN too.
		p := j.start(t, append(s.env(), "SLUICE_TOKEN=1"), 1, longTTL)
		p.expectExit(exitNotAcquired, j.busy)
		if stepsDone(p) > 0 {
			t.Error("it worked without the lock")
		}
	})
}

func TestJobStopsWhenItsLockIsBroken(t *testing.T) {
	each(t, allJobs, func(t *testing.T, j job) {
		s := startSidecar(t)
		p := j.start(t, s.env(), endlessSteps, longTTL)
		token := p.await(`with token (\d+)\n`)
		holders, err := s.client.Break(t.Context(), jobLock)
		must(t, err)
		if len(holders) != 1 || fmt.Sprint(holders[0].Token) != token {
			t.Errorf("it worked with token %s, but the holders were %+v", token, holders)
		}
		p.expectExit(exitLost, "broke")
	})
}

func TestJobOutlastsItsTTLAndStopsByItsDeadlineWhenTheSidecarIsKilled(t *testing.T) {
	each(t, allJobs, func(t *testing.T, j job) {
		const ttl = 4 * time.Second
		// Steps are the clock here: a slow machine can only do fewer.
		stepsPerTTL := int(ttl / j.step)
		s := startSidecar(t)
		p := j.start(t, s.env(), endlessSteps, ttl)
		p.await(fmt.Sprintf("step %d ", stepsPerTTL+2))

		s.Kill()
		before := stepsDone(p)
		p.expectExit(exitLost, "")
		if after := stepsDone(p) - before; after > stepsPerTTL {
			t.Errorf("did %d steps without a sidecar, but only %d fit in a lease", after, stepsPerTTL)
		}
	})
}

func TestKilledJobFreesTheLock(t *testing.T) {
	each(t, allJobs, func(t *testing.T, j job) {
		s := startSidecar(t)
		p := j.start(t, s.env(), endlessSteps, longTTL)
		p.await("step 1 ")
		if len(s.inspect(jobLock).Holders) != 1 {
			t.Fatal("it works without the lock")
		}
		p.Kill()
		s.awaitFree(jobLock)
	})
}

func TestHoldIgnoresProxies(t *testing.T) {
	each(t, holdJobs, func(t *testing.T, j job) {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "this is the proxy", http.StatusBadGateway)
		}))
		defer proxy.Close()
		host, port, err := net.SplitHostPort(proxy.Listener.Addr().String())
		must(t, err)
		env := append(startSidecar(t).env(), "http_proxy="+proxy.URL, "HTTP_PROXY="+proxy.URL, "no_proxy=", "NO_PROXY=",
			"JAVA_TOOL_OPTIONS=-Dhttp.nonProxyHosts= -Dhttp.proxyHost="+host+" -Dhttp.proxyPort="+port)
		j.start(t, env, 1, longTTL).expectExit(0, "finished")
	})
}

// A real sidecar can't be made to send these replies on cue.
func TestHoldGoesByItsLastWholeLine(t *testing.T) {
	const grant = `{"lease":"x","token":7,"valid_for_ms":3600000,"waited_ms":0}` + "\n"
	cases := []struct {
		name, reply string
		steps, exit int
	}{
		{"the reply ends within a line", grant + `{"event":"renewed","valid_for_ms":3`, 5, 0},
		{"the wait counts", `{"lease":"x","token":7,"valid_for_ms":1,"waited_ms":3600000}` + "\n", 1, 0},
		{"a later line has run out", grant + `{"event":"renewed","valid_for_ms":1,"waited_ms":0}` + "\n", endlessSteps, exitLost},
		{"lost with time left", grant + `{"event":"lost","reason":"x","valid_for_ms":0,"waited_ms":3600000}` + "\n", endlessSteps, exitLost},
	}
	each(t, holdJobs, func(t *testing.T, j job) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				scripted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					_, _ = io.WriteString(w, c.reply)
				}))
				defer scripted.Close()
				j.start(t, []string{"SLUICE_HTTP_ADDR=" + scripted.Listener.Addr().String()}, c.steps, longTTL).expectExit(c.exit, "")
			})
		}
	})
}
