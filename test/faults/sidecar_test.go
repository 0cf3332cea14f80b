//go:build faults && linux

package faults

import (
	"syscall"
	"testing"
)

func TestASidecarEnds(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		holder, rival := s.newApp(), s.newApp()
		name, meter := s.newName(), holder.startMeter()
		lease := holder.take(name)

		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			must(t, holder.sidecar.Signal(signal))
			holder.sidecar.Wait()
			rival.wantRefused(name)
			holder.adopt(holder.sidecar.Again())
			wantKept(t, lease)
			rival.wantRefused(name)
		}
		meter.wantCounted()
	}, sentinel, cluster)
}
