//go:build faults && linux

package faults

import (
	"errors"
	"fmt"
	"testing"

	"github.com/sluice/sluice/pkg/client"
)

func TestRedisMayEvict(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		a := s.newApp()
		set := func(name, value string) { must(t, s.primary.Client.ConfigSet(t.Context(), name, value).Err()) }
		set("maxmemory", "1gb")
		set("maxmemory-policy", "allkeys-lru")

		await(t, "grants to be refused", func() error {
			if _, err := a.try(s.newName()); !errors.Is(err, client.ErrMisconfigured) {
				return errors.Join(errors.New("they are not"), err)
			}
			return nil
		})
		full := a.useUp()
		set("maxmemory", "1")
		await(t, "the keys to be evicted", func() error {
			if left, err := s.primary.Client.Exists(t.Context(), rateKey(full)).Result(); err != nil || left > 0 {
				return errors.Join(fmt.Errorf("%d left", left), err)
			}
			return nil
		})
		set("maxmemory", "1gb")
		a.awaitForgotten(full)
		if lease, err := a.try(s.newName()); err == nil {
			t.Fatalf("a Redis that evicts granted the %s", lease)
		}

		set("maxmemory-policy", "noeviction")
		a.awaitService()
	}, sentinel, cluster)
}
