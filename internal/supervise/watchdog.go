// Package supervise runs a command in a process group that can't outlive this
// process, or the context that it was given.
//
// The kernel's parent-death signal reaches only the command, not its children. So a
// second process, the watchdog, kills the group when its line to this one closes,
// or when this one is stopped and lets the deadline pass.
// It also keeps a copy of the connection to the sidecar, which releases the lock
// when that closes: after a SIGKILL, the group dies before the lock is free.
package supervise

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// Watchdog is the line to a running watchdog process.
type Watchdog struct {
	process *exec.Cmd
	line    *net.UnixConn
}

// StartWatchdog runs this program again with args, which must lead it to Watch,
// and to LookOut when a process group's id follows them.
func StartWatchdog(args ...string) (w *Watchdog, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("starting the watchdog: %w", err)
		}
	}()
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	ours, theirs := os.NewFile(uintptr(pair[0]), "line"), os.NewFile(uintptr(pair[1]), "line")
	defer ours.Close()

	w = &Watchdog{process: exec.Command(program, args...)}
	w.process.Stdin = theirs
	// Its own session keeps it clear of the terminal, and of a kill aimed at our group.
	w.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(w.process.Start(), theirs.Close()); err != nil {
		return nil, err
	}
	w.line, err = unixConn(ours)
	return w, err
}

func unixConn(file *os.File) (*net.UnixConn, error) {
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// Dial connects, and gives the watchdog a copy of the socket.
func (w *Watchdog) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { w.send(order{}, syscall.UnixRights(int(fd))) })
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// order is a message to the watchdog. A field that is 0 changes nothing.
type order struct {
	// Group is the one to kill, or noGroup.
	Group int64
	// Deadline is when to kill it at the latest, on the sharedClock.
	Deadline time.Duration
}

const noGroup = -1

// send ignores failure: a watchdog that someone has killed is no reason to stop the command.
func (w *Watchdog) send(o order, rights []byte) {
	message, _ := binary.Append(nil, binary.NativeEndian, o) // it has a fixed size
	_, _, _ = w.line.WriteMsgUnix(message, rights, nil)
}

// Stop returns when the watchdog has gone.
func (w *Watchdog) Stop() {
	_ = w.line.Close()
	_ = w.process.Wait()
}

// Watch is the watchdog's whole life. Its line is standard input.
func Watch() error {
	signal.Ignore(forwarded...)
	line, err := unixConn(os.Stdin)
	if err != nil {
		return err
	}
	var watched group
	var sockets []int
	for {
		var o order
		message, rights := make([]byte, binary.Size(o)), make([]byte, syscall.CmsgSpace(4))
		size, rightsSize, _, _, err := line.ReadMsgUnix(message, rights)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if watched > 0 {
				watched.kill()
			}
			watched = noGroup
			_ = line.SetReadDeadline(time.Time{})
			continue
		}
		if err != nil || size == 0 {
			break
		}
		if _, _ = binary.Decode(message, binary.NativeEndian, &o); o.Group != 0 {
			watched = group(o.Group)
		}
		if o.Deadline != 0 {
			_ = line.SetReadDeadline(time.Now().Add(o.Deadline - sharedClock()))
		}
		if attached, _ := syscall.ParseSocketControlMessage(rights[:rightsSize]); len(attached) > 0 {
			for _, old := range sockets {
				_ = syscall.Close(old)
			}
			sockets, _ = syscall.ParseUnixRights(&attached[0])
		}
	}
	if watched > 0 {
		watched.kill()
	}
	return nil
}
