// Package ratelimit decides whether a request may pass, on sliding windows that
// all sidecars share through Redis.
//
// Redis is the authority and the clock. For each key and window it keeps a log
// of charges. A charge made at time t counts until t + window, and a check is
// allowed if its cost fits beside the charges that still count. A denial writes
// nothing.
//
// The newest 128 charges keep their exact times. Older ones that fall in the
// same 1/128 of the window are merged under the later time, so a log is bounded
// at any limit and rate, and can only err toward denying.
//
// A check is never sent twice. If Redis's reply is lost, the caller gets
// fault.Unavailable, and the check may or may not have been charged.
package ratelimit
