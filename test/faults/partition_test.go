//go:build faults && linux

package faults

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redisrig"
)

// One sidecar is cut off with the primary, one stays with the majority, and one
// reaches both sides. To the first, a reset makes the replica look killed.
func TestAPrimaryIsCutOff(t *testing.T) {
	eachManner(t, func(t *testing.T, s *scene, how manner) {
		inside, outside, between := s.newRemoteApp(), s.newRemoteApp(), s.newApp()
		name, rate := s.newName(), s.newRate(ampleLimit)
		lease := inside.take(name)
		granted := outside.queue(name)
		hoards := []*hoard{inside.startHoard(), outside.startHoard(), between.startHoard()}
		full := inside.useUp()
		s.awaitReplicated(s.primary)

		minority := []redisrig.Host{s.primary.Host, inside.host}
		if !s.isCluster() {
			minority = append(minority, s.rig.Sentinels[0].Host)
		}
		heal := cutOff(t, how, minority...)
		began := time.Now()
		stopTrying := repeat(t, func() {
			if lease, err := inside.try(s.newName()); err == nil {
				t.Errorf("the primary that is cut off granted the %s", lease)
			}
		})
		await(t, "the primary to count a check", func() error {
			_, err := inside.Check(t.Context(), rate)
			return err
		})
		wantLapsed(t, lease, began)
		s.awaitPromotion()
		granted()
		between.awaitService()
		stopTrying()

		heal()
		s.awaitDemotion()
		inside.awaitService()
		for _, hoard := range hoards {
			hoard.wantIntact(outside)
		}
		inside.wantUsed(full, full.Limit)
		inside.wantUsed(rate, 0)
	})
}
