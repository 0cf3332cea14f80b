//go:build faults && linux

package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/childproc"
)

// Each fault lets a second holder in. The resource can still tell which is the later.
func TestOnlyTheTokenProtects(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		a, rival := s.newApp(), s.newApp()
		overtake := func(fault func(name string)) {
			name := s.newName()
			lease := a.acquirePlain(name, longTTL)
			fault(name)
			wantLarger(t, rival.take(name).Token(), lease.token)
			rival.wantGone(lease)
		}

		overtake(rival.breakLock)

		full := a.useUp()
		overtake(func(string) {
			// The sidecar that remembers a long lease might write it back.
			a.sidecar.Kill()
			must(t, s.primary.Client.FlushAll(t.Context()).Err())
		})
		rival.awaitForgotten(full)

		a.adopt(a.sidecar.Again())
		overtake(func(string) {
			a.sidecar.Kill()
			must(t, s.primary.Restart())
		})
	}, sentinel, cluster)
}

func TestAHolderPauses(t *testing.T) {
	on(t, func(t *testing.T, s *scene) {
		const exitLost = 76
		a, name := s.newApp(), s.newName()
		command := exec.Command(binary, "lock", name, "--wait=1m", "--grpc-addr="+a.sidecar.GRPC, "--", "sh", "-c", "echo $SLUICE_TOKEN; exec sleep 600")
		output, input, err := os.Pipe()
		must(t, err)
		defer output.Close()
		command.Stdout = input
		holder, err := childproc.Start(command)
		must(t, errors.Join(err, input.Close()))
		t.Cleanup(holder.Kill)
		var token int64
		_, err = fmt.Fscan(output, &token)
		must(t, err)

		must(t, holder.Signal(syscall.SIGSTOP))
		wantLarger(t, a.take(name).Token(), token)

		must(t, holder.Signal(syscall.SIGCONT))
		exited := make(chan int, 1)
		go func() { exited <- holder.Wait() }()
		if code := receive(t, "the holder to stop", exited); code != exitLost {
			t.Fatalf("the holder exited with %d, want %d", code, exitLost)
		}
	}, sentinel, cluster)
}
