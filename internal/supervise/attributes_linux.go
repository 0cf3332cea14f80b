package supervise

import "syscall"

// The parent-death signal covers the moment before the watchdog knows the group.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
