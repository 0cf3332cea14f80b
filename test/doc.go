// Package test runs the real sidecar binary on real Redis, and looks at it only as
// users can: over HTTP and gRPC, through the Go client, and on the command line.
// It is a module of its own, so that users of pkg/client don't inherit its
// dependencies.
//
// The rig_*_test.go files hold what the tests share. Every HTTP reply that a test
// gets is checked against api/openapi.yaml, and every process for data races.
//
// Tests wait for events, never for durations. To show that a lock is freed at
// once, they give it a TTL far beyond their patience.
package test
