//go:build faults

package history

import (
	"fmt"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/sidecarrig"
	"github.com/sluice/sluice/pkg/client"
)

func (w *world) killSidecar() { w.restartSidecar((*sidecarrig.Sidecar).Kill) }

func (w *world) stopSidecar() {
	w.restartSidecar(func(s *sidecarrig.Sidecar) {
		if code := s.Stop(); code != 0 {
			w.t.Errorf("a sidecar exited %d after SIGTERM:\n%s", code, s.Log())
		}
	})
}

func (w *world) restartSidecar(end func(*sidecarrig.Sidecar)) {
	app := w.dice.IntN(appCount)
	end(w.sidecars[app])
	w.pause(0, 2*time.Second)
	deadlines := map[*client.Lease]time.Time{}
	for _, lease := range w.clients[app].Leases() {
		deadlines[lease] = lease.ValidUntil()
	}
	next, err := w.sidecars[app].Again()
	must(w.t, err)
	w.sidecars[app] = next

	// Until then, no running sidecar could write a long lease back after an empty restart.
	await(w.t, "the new sidecar to renew the leases", func() error {
		for lease, deadline := range deadlines {
			if lease.Context().Err() == nil && lease.ValidUntil().Equal(deadline) {
				return fmt.Errorf("not the %v", lease)
			}
		}
		return nil
	})
}

func (w *world) freezeSidecar() {
	sidecar := pick(w.dice, w.sidecars...)
	must(w.t, sidecar.Signal(syscall.SIGSTOP))
	w.pause(200*time.Millisecond, 4*time.Second)
	must(w.t, sidecar.Signal(syscall.SIGCONT))
}
