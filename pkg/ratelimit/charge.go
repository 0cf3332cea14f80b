package ratelimit

import (
	"encoding/base64"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/ratelimit/policy"
	"github.com/sluice/sluice/pkg/store"
)

const (
	chargeVersion  = 1
	chargeHeadSize = 30
	windowSize     = 5
	maxChargeSize  = chargeHeadSize + policy.MaxTiers*windowSize
)

// charge describes what a call was charged, so that Redis need keep nothing for it.
type charge struct {
	stamp, units int64
	keyHash, id  uint64
	// tiers are those that were charged, and none if nothing was stored. Only their
	// windows are written down.
	tiers []policy.Tier
}

// charge is that of a claim whose demand was decided in a mode that charges.
func (c *claim) charge() charge {
	made := charge{units: c.cost, keyHash: xxhash.Sum64String(c.key), id: rand.Uint64()}
	if len(c.tiers) > 0 && !c.rows[0].degraded && (demand{c.rows}).fits() {
		made.stamp, made.tiers = c.rows[0].stamp, c.tiers
	}
	return made
}

func (c charge) String() string {
	packed := append(make([]byte, 0, maxChargeSize), chargeVersion)
	packed = store.AppendUint(packed, c.stamp, 7)
	packed = store.AppendUint(packed, c.units, 6)
	packed = store.AppendUint(packed, int64(c.keyHash), 8)
	packed = store.AppendUint(packed, int64(c.id), 8)
	return string(base64.RawURLEncoding.AppendEncode(make([]byte, 0, 2*maxChargeSize), c.appendWindows(packed)))
}

func (c charge) appendWindows(packed []byte) []byte {
	for _, tier := range c.tiers {
		packed = store.AppendUint(packed, tier.Window.Milliseconds(), windowSize)
	}
	return packed
}

var errBadCharge = fault.New(fault.InvalidRequest, "charge is not one that Sluice gave: pass the charge of an allowed check, unchanged")

// parseCharge refuses the charge of any other Redis key.
func parseCharge(text, key string) (charge, error) {
	if text == "" {
		return charge{}, fault.New(fault.InvalidRequest, "charge is required: pass the charge of an allowed check")
	}
	raw, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil || len(raw) < chargeHeadSize || len(raw) > maxChargeSize || (len(raw)-chargeHeadSize)%windowSize != 0 || raw[0] != chargeVersion {
		return charge{}, errBadCharge
	}
	packed := store.Packed(raw[1:])
	c := charge{stamp: packed.Uint(7), units: packed.Uint(6), keyHash: uint64(packed.Uint(8)), id: uint64(packed.Uint(8))}
	for len(packed) > 0 {
		window := duration.FromMillis(packed.Uint(windowSize))
		if window < policy.MinWindow || window > policy.MaxWindow {
			return charge{}, errBadCharge
		}
		c.tiers = append(c.tiers, policy.Tier{Window: window})
	}
	switch {
	case c.stamp >= 1<<53 || c.units > policy.MaxUnits:
		return charge{}, errBadCharge
	case c.keyHash != xxhash.Sum64String(key):
		return charge{}, fault.New(fault.InvalidRequest, "charge is from another check: give the key, and the policy or window, that it was charged to")
	}
	return c, nil
}
