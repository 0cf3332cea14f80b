package test

import (
	"strings"
	"testing"
)

const commandPolicies = `
policies:
  api:
    limits: [{limit: 1, window: 1h}]
    plans: {pro: [{limit: 5, window: 1h}, {limit: 50, window: 1d}]}
    overrides: [{key: staff, unlimited: true}]
  login: {limits: [{limit: 1, window: 1h}], block_for: 2h}
  trial: {limits: [{limit: 0, window: 1h}], shadow: true}
`

func TestRateCommands(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "single").start(t, "--policies="+fileWith(t, commandPolicies))
	run := func(t *testing.T, args string) *job { return s.command(t, strings.Split(args, " ")...) }

	t.Run("print one line", func(t *testing.T) {
		const inline = " k --limit 3 --window 1h"
		for _, step := range []struct {
			args    string
			code    int
			mention string
		}{
			{"check" + inline, 0, "allowed: k has used 1 of 3 per 1h, 2 left\n"},
			{"peek" + inline, 0, "would be allowed: k has used 1 of 3 per 1h, 2 left\n"},
			{"check" + inline + " --cost 2", 0, "0 left"},
			{"check" + inline, exitNotNow, "denied: k has used 3 of 3 per 1h, 0 left; retry in "},
			{"check" + inline + " --wait 1m", exitNotNow, "retry in "},
			{"peek" + inline + " --cost 4", exitNotNow, "can never fit"},
			{"reset" + inline, 0, "reset: the usage of k is forgotten\n"},
			{"check" + inline + " --wait 1ms", 0, "used 1 of 3"},
			{"check k --limit 0 --window 1h", exitNotNow, "can never fit"},
			{"check k --limit 1 --window 300ms", 0, "allowed"},
			{"check k --limit 1 --window 300ms --wait 1m", 0, "allowed"},
			{"check k --policy api --plan pro", 0, "1 of 5 per 1h, 4 left; rule "},
			{"check staff --policy api", 0, "staff is unlimited"},
			{"check k --policy trial", 0, "shadow mode"},
			{"check k --policy login", 0, "allowed"},
			{"check k --policy login", exitNotNow, "locked out; retry in 2h"},
			{"reset k --policy login", 0, "reset"},
			{"check k --policy login", 0, "allowed"},
			{"check \x1b[2J\n --policy api", 0, `"\x1b[2J\n" has used`},
			{"reset \x1b[2J\n --policy api", 0, `"\x1b[2J\n"`},
		} {
			output := run(t, step.args).wantExit(t, step.code).stdout(t)
			wantMention(t, output, step.mention)
			wantEqual(t, "lines", strings.Count(output, "\n"), 1)
			wantNoControls(t, output)
		}
	})

	t.Run("print JSON", func(t *testing.T) {
		d := printed[struct {
			decision
			Tiers []decision
		}](t, run(t, "check json --policy api --plan pro --json"))
		if !d.Allowed || d.Remaining != 4 || d.Charge == "" || len(d.Tiers) != 2 || d.Tiers[1].Remaining != 49 {
			t.Errorf("got %+v", d)
		}
		wantMention(t, run(t, "peek json --policy api --cost 2 --json").wantExit(t, exitNotNow).stdout(t), `"retry_after_ms":null`)
		wantEqual(t, "JSON", run(t, "reset json --policy api --json").wantExit(t, 0).stdout(t), `{"reset":true}`+"\n")
	})

	t.Run("refuse bad usage", func(t *testing.T) {
		for args, mention := range map[string]string{
			"check k": "--limit", "peek k --limit 1": "--window", "reset k --window 1m": "--limit", "check k --policy api --limit 0": "--policy",
			"check k --policy api --cost 0": "--cost", "check k --policy api --wait 25h": "--wait", "check k --limit 1 --window 60": "--window",
			"check k --limit 1 --window 1ms": "window",
		} {
			run(t, args).wantExit(t, exitUsage, mention)
		}
	})

	t.Run("fail without a decision", func(t *testing.T) {
		nowhere := socketAddr(t)
		// These take a while to give up, and so do it together.
		var lonely []*job
		for _, command := range []string{"check", "peek", "reset"} {
			wantNoControls(t, run(t, command+" k --policy \x1b[2J").wantExit(t, exitFailure, "unknown_policy").stderr(t))
			lonely = append(lonely, run(t, command+" k --policy api --grpc-addr "+nowhere))
		}
		for _, j := range lonely {
			wantEqual(t, "stdout", j.wantExit(t, exitFailure, nowhere).stdout(t), "")
		}
	})
}
