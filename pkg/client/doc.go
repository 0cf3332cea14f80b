// Package client calls a Sluice sidecar from Go.
//
//	c, err := client.New()
//	defer c.Close()
//
//	d, err := c.Check(ctx, client.Rate{Key: "user-7", Limit: 100, Window: time.Minute})
//
//	err = c.WithLock(ctx, "invoice-42", func(ctx context.Context, token int64) error {
//		return charge(ctx, token)
//	})
//
// Make one Client and share it: its callers' requests travel together on one
// stream, which is where the speed comes from.
//
// The client renews its leases itself, and trusts each only as far as its own
// monotonic clock allows. So a lease outlives a restart of the sidecar, and a
// frozen app loses its locks. The sidecar frees the leases as soon as the app's
// connection closes, so there must be no proxy between the two.
package client
