package lock

import (
	"encoding/base64"
	"hash/crc32"
	"math"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

const leaseVersion = 1

// lease is what a Grant's Lease says. It has all that any sidecar needs to
// extend or release it, so sidecars keep nothing. It is a stored format.
type lease struct {
	id      ID
	ttl     time.Duration
	inDoubt bool
	name    string
	token   int64
}

func (l lease) String() string {
	packed := append(make([]byte, 0, 128), leaseVersion, flag(l.inDoubt))
	packed = append(packed, l.id[:]...)
	packed = store.AppendUint(packed, l.ttl.Milliseconds(), 4)
	packed = store.AppendUint(packed, l.token, 7)
	packed = append(store.AppendUint(packed, int64(len(l.name)), 2), l.name...)
	// The checksum tells a lease that was copied badly from one that was lost.
	packed = store.AppendUint(packed, int64(crc32.ChecksumIEEE(packed)), 4)
	return base64.RawURLEncoding.EncodeToString(packed)
}

// parseLease never quotes its input, which is a secret.
func parseLease(s string) (lease, error) {
	if s == "" {
		return lease{}, fault.New(fault.InvalidRequest, "lease is required: pass the one that acquire returned")
	}
	raw, _ := base64.RawURLEncoding.DecodeString(s)
	data := store.Packed(raw)
	data.Uint(1)
	l := lease{inDoubt: data.Uint(1) == 1}
	copy(l.id[:], data.Text(len(l.id)))
	l.ttl = duration.FromMillis(data.Uint(4))
	l.token = data.Uint(7)
	l.name = data.Text(int(data.Uint(2)))
	// Writing it again checks the version, the lengths and the checksum at once.
	if l.String() != s || l.ttl < MinTTL || l.ttl > MaxTTL {
		return lease{}, fault.New(fault.InvalidRequest, "lease is not one that Sluice made: pass the one that acquire returned, whole")
	}
	return l, nil
}

func (l lease) exit() exit {
	return exit{name: l.name, id: l.id, ask: math.MaxUint32, inDoubt: l.inDoubt}
}
