package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/supervise"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/lock"
)

// As in a shell.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// maxReasonWait covers the notice at the default --kill-after.
const maxReasonWait = 250 * time.Millisecond

type lockCommand struct {
	Name    string   `arg:"" help:"The lock."`
	Command []string `arg:"" help:"The command and its arguments, after --. It gets the fencing token in SLUICE_TOKEN."`

	Wait             span   `default:"0s" help:"How long to wait for the lock."`
	TTL              span   `name:"ttl" default:"${ttl}" help:"How long others wait if this process is frozen or cut off."`
	Shared           bool   `xor:"mode" help:"Hold the lock together with other shared holders."`
	Permits          *int64 `xor:"mode" placeholder:"N" help:"Hold it as one of at most N."`
	Owner            string `help:"A label for people. The default is the sidecar's host name."`
	ConflictExitCode uint8  `default:"${not_now}" help:"The exit code if another has the lock. With 0, nothing is printed about it."`
	KillAfter        span   `default:"200ms" help:"The time from SIGTERM to SIGKILL, when the command's process group must stop. SIGKILL never comes after the lease's end."`
	connection
}

// Validate covers the one bound that the client doesn't have.
func (c *lockCommand) Validate() error {
	if time.Duration(c.Wait) > lock.MaxWait {
		return fmt.Errorf("--wait: give at most %s", duration.Format(lock.MaxWait))
	}
	return nil
}

func (c *lockCommand) Run(std streams) error {
	// A typo should show before any wait.
	if _, err := exec.LookPath(c.Command[0]); err != nil {
		return cannotRun(err)
	}
	var exit supervise.Exit
	// This comes last, when the lock has been released.
	defer func() { exit.PassOnInterrupt() }()
	watchdog, err := supervise.StartWatchdog("watchdog")
	if err != nil {
		return err
	}
	defer watchdog.Stop()
	sluice, err := c.open(client.WithDialer(watchdog.Dial))
	if err != nil {
		return err
	}
	defer sluice.Close()

	lease, err := c.acquire(sluice, std)
	switch {
	case errors.Is(err, client.ErrLockHeld) && c.ConflictExitCode == 0:
		return nil
	case errors.Is(err, client.ErrLockHeld):
		return exitError{err, int(c.ConflictExitCode)}
	case errors.Is(err, client.ErrInvalidRequest):
		return err
	case err != nil:
		// Not the conflict code, which may be 0: an outage must not look like success.
		return exitError{err, exitNotNow}
	}

	err = lease.Run(context.Background(), func(ctx context.Context, _ int64) (err error) {
		exit, err = c.supervise(ctx, watchdog, lease)
		return err
	})
	switch {
	case errors.Is(err, client.ErrLeaseLost):
		exit = supervise.Exit{}
		return exitError{err, exitLost}
	case err != nil:
		return cannotRun(err)
	}
	return exitError{nil, exit.Code}
}

func (c *lockCommand) supervise(ctx context.Context, watchdog *supervise.Watchdog, lease *client.Lease) (supervise.Exit, error) {
	command := exec.Command(c.Command[0], c.Command[1:]...)
	command.Env = append(os.Environ(), "SLUICE_TOKEN="+strconv.FormatInt(lease.Token(), 10))
	grace := time.Duration(c.KillAfter)
	// A longer notice would leave a slow renewal too little time.
	exit, err := watchdog.Run(ctx, command, supervise.Limits{Grace: grace, Deadline: lease.ValidUntil, Notice: min(grace, time.Duration(c.TTL)/5)})
	if !errors.Is(err, supervise.ErrDeadline) {
		return exit, err
	}
	// If the lease ends now, it knows why its renewals failed.
	select {
	case <-ctx.Done():
	case <-time.After(min(time.Until(lease.ValidUntil()), maxReasonWait)):
	}
	if ctx.Err() != nil {
		return exit, nil
	}
	return exit, fault.New(fault.LeaseLost, "the %s was not renewed in time, so the command was stopped", lease)
}

func (c *lockCommand) acquire(sluice *client.Client, std streams) (*client.Lease, error) {
	options := []client.LockOption{client.TTL(time.Duration(c.TTL)), client.Owner(c.Owner)}
	if c.Shared {
		options = append(options, client.Shared())
	} else if c.Permits != nil {
		options = append(options, client.Permits(*c.Permits))
	}
	giveUpAt := time.Now().Add(time.Duration(c.Wait))
	lease, err := sluice.TryLock(context.Background(), c.Name, options...)
	if c.Wait == 0 || !errors.Is(err, client.ErrLockHeld) && !errors.Is(err, client.ErrUnavailable) {
		return lease, err
	}
	// Cron mails whatever a job prints.
	if c.ConflictExitCode != 0 || !errors.Is(err, client.ErrLockHeld) {
		_, _ = fmt.Fprintf(std.err, "sidecar: waiting up to %s for %q: %s\n", duration.Format(time.Duration(c.Wait)), c.Name, obstacle(err))
	}
	return sluice.Lock(context.Background(), c.Name, append(options, client.MaxWait(time.Until(giveUpAt)))...)
}

func obstacle(err error) string {
	refusal, _ := errors.AsType[*client.Error](err)
	switch {
	case !errors.Is(err, client.ErrLockHeld):
		return refusal.Message
	case len(refusal.Holders) == 0:
		return "others are waiting for it"
	}
	first := refusal.Holders[0]
	text := fmt.Sprintf("it is held by %q with token %d", first.Owner, first.Token)
	if len(refusal.Holders) > 1 {
		text += ", and others"
	}
	return text
}

func cannotRun(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitError{err, exitNotFound}
	}
	return exitError{err, exitCannotRun}
}

type watchdogCommand struct {
	LookOutFrom int `arg:"" optional:""`
}

func (c watchdogCommand) Run() error {
	if c.LookOutFrom != 0 {
		return supervise.LookOut(c.LookOutFrom)
	}
	return supervise.Watch()
}
