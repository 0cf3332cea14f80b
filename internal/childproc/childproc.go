// Package childproc runs the servers of tests, demos and benchmarks. On Linux
// they don't outlive a crash of the program that started them.
package childproc

import (
	"os"
	"os/exec"
	"runtime"
)

// Process is a child that was started.
type Process struct {
	*os.Process
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs cmd, and waits for it in the background.
func Start(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = dieWithParent()
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.exited)
		// Linux sends the parent-death signal when the forking thread ends,
		// so that thread must live as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.Process = cmd.Process
	return p, nil
}

// Wait returns the exit code, which is -1 after death by a signal.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Kill sends SIGKILL and returns once the process is gone.
func (p *Process) Kill() {
	_ = p.Process.Kill()
	<-p.exited
}
