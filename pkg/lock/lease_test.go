package lock

import (
	"encoding/base64"
	"errors"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

// FuzzLease also gives each input its checksum, which the fuzzer would never guess.
func FuzzLease(f *testing.F) {
	for _, claims := range [][]claim{
		{{"job", 1}}, {{"a", 1}, {"鍵", 1<<53 - 1}}, nil,
		{{"", 1}}, {{"\xff", 1}}, {{strings.Repeat("x", text.MaxBytes+1), 1}}, {{"job", 1 << 53}},
	} {
		packed, _ := base64.RawURLEncoding.DecodeString(lease{ttl: time.Minute, byName: len(claims) > 1, claims: claims}.String())
		f.Add(packed[:len(packed)-checksumSize])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sealed := store.AppendUint([]byte(string(body)), int64(crc32.ChecksumIEEE(body)), checksumSize)
		for _, input := range []string{string(body), base64.RawURLEncoding.EncodeToString(sealed)} {
			l, err := parseLease(input)
			if err != nil {
				if !errors.Is(err, fault.InvalidRequest) {
					t.Fatal(err)
				}
				continue
			}
			if l.String() != input || l.ttl < MinTTL || l.ttl > MaxTTL || len(l.claims) == 0 || len(l.claims) > text.MaxNames {
				t.Fatalf("accepted %+v", l)
			}
			for _, c := range l.claims {
				if text.Required("name", c.name) != nil || c.token >= 1<<53 {
					t.Fatalf("accepted the name %.40q with token %d, which no acquire gives", c.name, c.token)
				}
			}
		}
	})
}
