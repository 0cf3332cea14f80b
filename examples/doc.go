// Package examples has the tests that run each example as a process, against a real sidecar.
package examples
