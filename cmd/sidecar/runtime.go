package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// tuneRuntime replaces two of Go's defaults, unless their variables are set.
func tuneRuntime() {
	// A call passes through five goroutines. Given a second core, each hand-over
	// wakes a thread and splits a batch, which costs more than the call itself.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	// The live heap is tiny, so a busy sidecar would collect thirty times a second.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
}
