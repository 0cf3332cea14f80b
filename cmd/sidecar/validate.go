package main

import (
	"fmt"

	"github.com/sluice/sluice/pkg/ratelimit/policy"
)

type validateCommand struct {
	File string `arg:"" help:"The policy file, in YAML or JSON."`
}

func (c *validateCommand) Run(std streams) error {
	set, err := policy.Load(c.File)
	if err != nil {
		return exitError{err, exitUsage}
	}
	var plans, overrides int
	for _, p := range set.All() {
		plans += len(p.Plans)
		overrides += len(p.Overrides)
	}
	_, err = fmt.Fprintf(std.out, "%s is valid: %s, %s, %s\n", printable(c.File),
		counted(len(set.All()), "policy", "policies"), counted(plans, "plan", "plans"), counted(overrides, "override", "overrides"))
	return err
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
