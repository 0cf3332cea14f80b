package test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// timeLeft matches the one cell that a test can't know, and its padding.
var timeLeft = regexp.MustCompile(`\b(1h|59m[0-9.s]*) *`)

// wantTable has "~" in place of each time left.
func wantTable(t *testing.T, output string, rows ...string) {
	t.Helper()
	output = timeLeft.ReplaceAllStringFunc(output, func(cell string) string {
		if !strings.HasSuffix(cell, " ") {
			return "~"
		}
		return fmt.Sprintf("%-*s", len(cell), "~")
	})
	if want := strings.Join(rows, "\n") + "\n"; output != want {
		t.Errorf("got the table\n%s\nwant\n%s", output, want)
	}
}

// printed wants a command to succeed, and returns its JSON.
func printed[Output any](t *testing.T, j *job) (output Output) {
	t.Helper()
	text := j.wantExit(t, 0).stdout(t)
	wantNoControls(t, text)
	must(t, json.Unmarshal([]byte(text), &output))
	return output
}

func TestLocksCommand(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	take := func(name, owner string) int64 {
		return s.acquire(t, `"shared":true,"name":`+jsonOf(name)+`,"owner":`+jsonOf(owner)).Token
	}

	t.Run("has nothing", func(t *testing.T) {
		wantTable(t, s.command(t, "locks").wantExit(t, 0).stdout(t), "NAME  OWNER  TOKEN  EXPIRES IN  WAITERS")
		wantEqual(t, "JSON", s.command(t, "locks", "--json").wantExit(t, 0).stdout(t), `{"locks":[]}`+"\n")
	})

	t.Run("aligns wide characters", func(t *testing.T) {
		wide, accented, first, second := take("w:請求書", "🔑"), take("w:cafe\u0301", "東京-1"), take("w:book", "web-1"), take("w:book", "web-2")
		s.queue(t.Context(), t, "w:book")
		wantTable(t, s.command(t, "locks", "w:").wantExit(t, 0).stdout(t),
			"NAME      OWNER   TOKEN             EXPIRES IN  WAITERS",
			fmt.Sprintf("w:book    web-1   %d  ~           1", first),
			fmt.Sprintf("w:book    web-2   %d  ~           1", second),
			fmt.Sprintf("w:cafe\u0301    東京-1  %d  ~           0", accented),
			fmt.Sprintf("w:請求書  🔑      %d  ~           0", wide),
		)
	})

	t.Run("keeps control characters as text", func(t *testing.T) {
		const name, owner = "c:\x1b[2J\nx", "\u009b\x7f\t\u202e"
		token := take(name, owner)
		wantTable(t, s.command(t, "locks", "c:").wantExit(t, 0).stdout(t),
			`NAME            OWNER                 TOKEN             EXPIRES IN  WAITERS`,
			fmt.Sprintf(`"c:\x1b[2J\nx"  "\u009b\x7f\t\u202e"  %d  ~           0`, token),
		)
		list := printed[page](t, s.command(t, "locks", "c:", "--json"))
		if len(list.Locks) != 1 || list.Locks[0].Name != name || list.Locks[0].Holders[0].Owner != owner {
			t.Errorf("got %+v, want the name and the owner as they are", list)
		}
		wantNoControls(t, s.locked(t, name, "true", "--wait=10ms").wantExit(t, exitNotNow).stderr(t))
		wantNoControls(t, s.command(t, "break", name).wantExit(t, 0).stdout(t))
	})
}

func TestLocksCommandReadsEveryPage(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "cluster").start(t)
	names := s.holdMany(t, "job-", severalPages)
	s.hold(t, "other")
	list := printed[page](t, s.command(t, "locks", "job-", "--json"))
	wantSame(t, "the names", namesOf(list.Locks), names)
	wantEqual(t, "cursor", list.Cursor, "")
	wantEqual(t, "lines, with the heading", strings.Count(s.command(t, "locks").wantExit(t, 0).stdout(t), "\n"), len(names)+2)
}

func TestBreakCommand(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t)
	const reader = `"name":"請求書","shared":true,"owner":"web-1"`
	first, second, third, fourth := s.acquire(t, reader), s.acquire(t, reader), s.acquire(t, reader), s.acquire(t, reader)
	breakToken := func(g grant, flags ...string) *job {
		return s.command(t, append([]string{"break", "請求書", fmt.Sprint("--token=", g.Token)}, flags...)...)
	}

	wantTable(t, breakToken(first).wantExit(t, 0).stdout(t),
		"BROKEN  OWNER  TOKEN             HAD LEFT",
		fmt.Sprintf("請求書  web-1  %d  ~", first.Token),
	)
	wantMention(t, breakToken(first).wantExit(t, 0).stdout(t), "nothing to break")
	printed[breakage](t, breakToken(first, "--json")).want(t)
	printed[breakage](t, breakToken(second, "--json")).want(t, second.Token)
	breakToken(grant{Token: 0}).wantExit(t, exitUsage, "token")

	// "sidecar lock" sets SLUICE_TOKEN, to a token of its own lock.
	printed[breakage](t, s.locked(t, "outer", "sidecar break 請求書 --json")).want(t, third.Token, fourth.Token)
}

func TestCommandsFindTheirSidecar(t *testing.T) {
	t.Parallel()
	tokenFile := fileWith(t, "secret")
	guarded, nowhere := fleetOn(t, "embedded").start(t, "--token-file="+tokenFile), socketAddr(t)
	commands := []struct {
		name    string
		args    []string
		failure int
	}{
		{"locks", nil, exitFailure},
		{"break", []string{"job"}, exitFailure},
		{"lock", []string{"job", "--conflict-exit-code=0", "--", "true"}, exitNotNow},
	}
	start := func(name string, args []string, flags ...string) *job {
		return startJob(t, commandEnv(nowhere), binary, slices.Concat([]string{name}, flags, args)...)
	}
	// These take a while to give up, and so do it together.
	var lonely []*job
	for _, c := range commands {
		lonely = append(lonely, start(c.name, c.args))
	}
	for i, c := range commands {
		start(c.name, c.args, "--grpc-addr="+guarded.GRPC, "--token-file="+tokenFile).wantExit(t, 0)
		start(c.name, c.args, "--grpc-addr="+guarded.GRPC).wantExit(t, c.failure, "token")
		start(c.name, c.args, "--grpc-addr=7421").wantExit(t, exitUsage, "--grpc-addr")
		wantEqual(t, "stdout", lonely[i].wantExit(t, c.failure, nowhere, "sidecar serve").stdout(t), "")
	}
}
