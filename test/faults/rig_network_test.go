//go:build faults && linux

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/redisrig"
)

// The tests' own namespace is the router between their hosts. A cut stops only
// what it forwards, so the tests themselves always reach every host.
const routerIP = "10.77.0.1"

var hostCount, cutCount atomic.Int64

func startRouter() error {
	if err := feed("link set lo up\naddress add "+routerIP+"/32 dev lo", "ip", "-batch", "-"); err != nil {
		return err
	}
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)
}

func feed(input string, command ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(input + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s\n%s", command, err, input, output)
	}
	return nil
}

// newHost returns a network namespace with one link to the router.
func newHost(t *testing.T) (redisrig.Host, error) {
	// The keeper holds the namespace until its input closes, as it does if the tests crash.
	keeper := exec.Command("cat")
	keeper.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	input, err := keeper.StdinPipe()
	if err == nil {
		err = keeper.Start()
	}
	if err != nil {
		return redisrig.Host{}, err
	}
	t.Cleanup(func() {
		_ = input.Close()
		_ = keeper.Wait()
	})

	n, pid := hostCount.Add(1), strconv.Itoa(keeper.Process.Pid)
	host := redisrig.Host{IP: fmt.Sprintf("10.77.%d.%d", 1+n/200, 1+n%200), Enter: []string{"nsenter", "--net", "--target", pid}}
	outside := fmt.Sprintf(`link add name host%[1]d type veth peer name uplink netns %[2]s
		link set host%[1]d up
		route add %[3]s/32 dev host%[1]d`, n, pid, host.IP)
	inside := fmt.Sprintf(`link set lo up
		link set uplink up
		address add %[1]s peer %[2]s dev uplink
		route add 10.77.0.0/16 via %[2]s`, host.IP, routerIP)
	if err := feed(outside, "ip", "-batch", "-"); err != nil {
		return redisrig.Host{}, err
	}
	return host, feed(inside, slices.Concat(host.Enter, []string{"ip", "-batch", "-"})...)
}

// manner is what a cut does to a packet, in nftables's words.
type manner string

const (
	dropping  manner = "drop"
	resetting manner = "reject with tcp reset"
)

// cutOff parts the hosts from all others, in one instant.
func cutOff(t *testing.T, how manner, hosts ...redisrig.Host) (heal func()) {
	ips := make([]string, len(hosts))
	for i, host := range hosts {
		ips[i] = host.IP
	}
	set := "{ " + strings.Join(ips, ", ") + " }"
	return cut(t, how, set, "!= "+set)
}

// cut stops the traffic between two nftables address expressions, both ways.
func cut(t *testing.T, how manner, a, b string) (heal func()) {
	table := fmt.Sprint("table ip cut", cutCount.Add(1))
	must(t, feed(fmt.Sprintf(`%[1]s {
		chain forward {
			type filter hook forward priority 0
			ip saddr %[2]s ip daddr %[3]s %[4]s
			ip saddr %[3]s ip daddr %[2]s %[4]s
		}
	}`, table, a, b, how), "nft", "-f", "-"))
	heal = sync.OnceFunc(func() { must(t, feed("delete "+table, "nft", "-f", "-")) })
	t.Cleanup(heal)
	return heal
}
