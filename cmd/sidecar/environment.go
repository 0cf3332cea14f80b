package main

import (
	"os"
	"strings"

	"github.com/alecthomas/kong"
)

// variableOf returns the environment variable that stands for a flag, if any does.
// Only the flags in groups are settings. The others are a command's arguments, and
// SLUICE_TOKEN, which "sidecar lock" sets, must not become the --token of "sidecar break".
func variableOf(flag *kong.Flag) string {
	if flag == nil || flag.Group == nil {
		return ""
	}
	return "SLUICE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// fromEnvironment is asked only about flags that were not given.
func fromEnvironment(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if value, set := os.LookupEnv(variableOf(flag)); set {
		return value, nil
	}
	return nil, nil
}

func withVariable(value *kong.Value) string {
	if name := variableOf(value.Flag); name != "" {
		return value.Help + " ($" + name + ")"
	}
	return value.Help
}
