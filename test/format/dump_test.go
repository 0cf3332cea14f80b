package format

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/store"
)

// probe names a lock that is no part of the fixture.
const probe = "probe"

// dump returns the commands that would write every key again.
func dump(t *testing.T, client *redis.Client) (entries []entry) {
	ctx := t.Context()
	for _, key := range must(client.Keys(ctx, "*").Result()) {
		switch kind := must(client.Type(ctx, key).Result()); kind {
		case "zset":
			for _, z := range must(client.ZRangeWithScores(ctx, key, 0, -1).Result()) {
				entries = append(entries, entry{"ZADD", key, strconv.FormatFloat(z.Score, 'f', -1, 64), z.Member.(string)})
			}
		case "hash":
			for field, value := range must(client.HGetAll(ctx, key).Result()) {
				entries = append(entries, entry{"HSET", key, field, value})
			}
		default:
			entries = append(entries, entry{"SET", key, must(client.Get(ctx, key).Result())})
		}
	}
	return entries
}

// overhear returns a function that gives all that has been published since.
func overhear(t *testing.T, client *redis.Client) func() []entry {
	subscription := client.PSubscribe(t.Context(), "*")
	t.Cleanup(func() { _ = subscription.Close() })
	must(subscription.Receive(t.Context()))
	return func() (entries []entry) {
		must(client.Publish(t.Context(), "over", "").Result())
		for {
			message := must(subscription.ReceiveMessage(t.Context()))
			if message.Channel == "over" {
				return entries
			}
			entries = append(entries, entry{"PUBLISH", message.Channel, message.Payload})
		}
	}
}

// withoutChance returns sorted lines, with stand-ins for what is random or read from
// the real clock. It finds those at the offsets that docs/storage.md gives.
func withoutChance(entries []entry) (lines []string) {
	var swaps []string
	for i, e := range entries {
		last := e[len(e)-1]
		switch {
		case e[0] == "charge":
			packed := must(base64.RawURLEncoding.DecodeString(last))
			swaps = append(swaps, fmt.Sprintf(":settled:%x", binary.BigEndian.Uint64(packed[22:])), fmt.Sprintf(":settled:%x", 0xc0de00+i))
			binary.BigEndian.PutUint64(packed[22:], uint64(0xc0de00+i))
			e[2] = base64.RawURLEncoding.EncodeToString(packed)
		case e[0] == "SET" || strings.HasSuffix(e[1], ":fleet"):
			e[len(e)-1] = strings.Repeat("X", len(last))
		case e[0] == "ZADD" && strings.HasPrefix(last, "iexclusive"):
			swaps = append(swaps, last[41:57], "SIDECAR-OF-V1-ID")
		case e[0] == "ZADD" && strings.HasPrefix(last, "ibefore-restart"):
			swaps = append(swaps, last[18:25], string(store.AppendUint(nil, storetest.NewClock().Now().Add(59*time.Minute).UnixMicro(), 7)))
		}
	}
	swapper := strings.NewReplacer(swaps...)
	for _, e := range entries {
		for i := range e {
			e[i] = swapper.Replace(e[i])
		}
		if line := e.String(); !strings.Contains(line, ":lock:"+probe) {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
