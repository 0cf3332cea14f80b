package redisrig_test

import (
	"bufio"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
)

// startProxy returns a proxy, a client that bypasses it and an unused key.
func startProxy(t *testing.T) (proxy *redisrig.Proxy, direct *redis.Client, key string) {
	t.Helper()
	server := redistest.Shared(t, "single").Rig.Servers[0]
	return redistest.Proxy(t, server.Addr), server.Client, redistest.Namespace(t)
}

// send writes one inline command on a new connection.
func send(t *testing.T, proxy *redisrig.Proxy, command string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", proxy.Addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	_, _ = io.WriteString(conn, command+"\r\n") // fails if the proxy refuses
	return conn
}

const hungUp = ""

func wantReply(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got, err := bufio.NewReader(conn).ReadString('\n')
	if got != want || os.IsTimeout(err) {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func TestLoseNextReply(t *testing.T) {
	proxy, direct, key := startProxy(t)
	lost := proxy.LoseNextReply("incr")
	wantReply(t, send(t, proxy, "PING"), "+PONG\r\n")
	wantReply(t, send(t, proxy, "INCR "+key), hungUp)
	<-lost
	wantValue(t, direct, key, "1")
	wantReply(t, send(t, proxy, "INCR "+key), ":2\r\n")
}

func TestHeldRequestOutlivesItsClient(t *testing.T) {
	proxy, direct, key := startProxy(t)
	held, deliver := proxy.HoldNextRequest("LATE")
	conn := send(t, proxy, "SET "+key+" late")
	<-held
	must(t, conn.Close())
	wantReply(t, send(t, proxy, "SETNX "+key+" early"), ":1\r\n")
	proxy.Refuse("")
	deliver()
	wantValue(t, direct, key, "late")
}

func TestHoldNextReply(t *testing.T) {
	proxy, direct, key := startProxy(t)
	held, deliver := proxy.HoldNextReply("incr")
	conn := send(t, proxy, "INCR "+key)
	<-held
	wantValue(t, direct, key, "1")
	deliver()
	wantReply(t, conn, ":1\r\n")
}

func TestCloseDropsHeldTraffic(t *testing.T) {
	proxy, direct, key := startProxy(t)
	held, deliver := proxy.HoldNextRequest("incr")
	conn := send(t, proxy, "INCR "+key)
	<-held
	proxy.Close()
	deliver()
	wantReply(t, conn, hungUp)
	wantValue(t, direct, key, "")
}

func TestRefuse(t *testing.T) {
	proxy, _, _ := startProxy(t)
	earlier := send(t, proxy, "PING")
	wantReply(t, earlier, "+PONG\r\n")

	proxy.Refuse("ping")
	wantReply(t, earlier, hungUp)
	wantReply(t, send(t, proxy, "PING"), hungUp)
	wantReply(t, send(t, proxy, "SELECT 0"), "+OK\r\n")

	proxy.Refuse("")
	wantReply(t, send(t, proxy, "SELECT 0"), hungUp)

	proxy.Restore()
	wantReply(t, send(t, proxy, "PING"), "+PONG\r\n")
}
