// Package faults proves the fault table of docs/guarantees.md, on real sidecar and
// Redis processes, with Redis's timers at their defaults. Its tests need root on
// Linux and the build tag "faults": run `make test-faults`.
//
// They run in a network namespace of their own, which has no way out. Nothing in
// it has a name, so the kernel removes it all when the last process ends.
package faults
