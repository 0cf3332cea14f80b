package ratelimit

import (
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/pkg/store"
)

const chargeVersion = 1

// newCharge describes a charge fully, so that Redis need keep nothing for it:
// its time in the log, its units, a hash of its key, and an id.
func newCharge(redisKey string, stamp, units int64) string {
	packed := append(make([]byte, 0, 30), chargeVersion)
	packed = store.AppendUint(packed, stamp, 7)
	packed = store.AppendUint(packed, units, 6)
	packed = binary.BigEndian.AppendUint64(packed, xxhash.Sum64String(redisKey))
	packed = binary.BigEndian.AppendUint64(packed, rand.Uint64())
	return string(base64.RawURLEncoding.AppendEncode(make([]byte, 0, 40), packed))
}
