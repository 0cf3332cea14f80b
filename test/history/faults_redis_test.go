//go:build faults

package history

import "time"

func (w *world) killReplica() {
	replica := w.anyShard().replica
	replica.Kill()
	w.pause(0, 5*time.Second)
	must(w.t, replica.Restart())
}

// freezeReplica sometimes lasts until the Cluster gives the replica up.
func (w *world) freezeReplica() {
	replica := w.anyShard().replica
	replica.Freeze()
	w.pause(500*time.Millisecond, 7*time.Second)
	replica.Thaw()
}

func (w *world) moveSlot() {
	move, err := w.cluster.BeginSlotMove(pick(w.dice, w.epoch.targets...))
	must(w.t, err)
	w.pause(0, 500*time.Millisecond)
	must(w.t, move.MoveKeys())
	w.pause(0, time.Second)
	must(w.t, move.Finish())
}

func (w *world) flushScripts() {
	for range 5 {
		for _, server := range w.cluster.Servers {
			must(w.t, server.Client.ScriptFlush(w.t.Context()).Err())
		}
		w.pause(0, 200*time.Millisecond)
	}
}

// cutConnections cuts often, to catch some calls between their script and its reply.
func (w *world) cutConnections() {
	for began := time.Now(); time.Since(began) < 1500*time.Millisecond; time.Sleep(20 * time.Millisecond) {
		for _, server := range w.cluster.Servers {
			for _, kind := range []string{"normal", "pubsub"} {
				must(w.t, server.Client.ClientKillByFilter(w.t.Context(), "TYPE", kind).Err())
			}
		}
	}
}
