// Package history checks what clients saw against the promises on locks and rate
// limits. Its tests behind the build tag "faults" record such histories on real
// processes. See docs/history.md.
//
// Every time in a history is an offset on one monotonic clock.
package history
