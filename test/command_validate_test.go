package test

import (
	"path/filepath"
	"testing"
)

func TestValidateCommandSumsUpAGoodFile(t *testing.T) {
	t.Parallel()
	for path, summary := range map[string]string{
		"pkg/ratelimit/policy/testdata/full.yaml": "2 policies, 1 plan, 2 overrides",
		fileWith(t, "policies: {}"):               "0 policies, 0 plans, 0 overrides",
	} {
		j := startJob(t, nil, binary, "validate", path).wantExit(t, 0)
		wantEqual(t, "stdout", j.stdout(t), path+" is valid: "+summary+"\n")
		wantEqual(t, "stderr", j.stderr(t), "")
	}
}

func TestValidateCommandReadsAPipe(t *testing.T) {
	t.Parallel()
	startJob(t, nil, "sh", "-c", `echo 'policies: {}' | "$0" validate /dev/stdin`, binary).wantExit(t, 0)
}

func TestValidateCommandNamesTheFault(t *testing.T) {
	t.Parallel()
	for path, mention := range map[string]string{
		fileWith(t, "policies:\n  api:\n    limits: [{limit: 5, window: 60}]\n"): `:3: policies.api.limits[0].window is "60": write a number and a unit`,
		fileWith(t, ""):                       ":1: the file is empty",
		filepath.Join(t.TempDir(), "missing"): ": no such file",
		t.TempDir():                           ": is a directory",
	} {
		j := startJob(t, nil, binary, "validate", path).wantExit(t, 2)
		wantMention(t, j.stderr(t), path+mention)
		wantEqual(t, "stdout", j.stdout(t), "")
	}
}
