package test

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/pkg/client"
)

var roomyRate = client.Rate{Key: "k", Limit: 1_000_000, Window: time.Hour}

func TestWebPagesAreKeptOut(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "embedded").start(t)
	for _, refused := range []struct{ header, value string }{
		{"Origin", "https://shop.example"},
		{"Origin", "http://localhost"},
		{"Origin", "null"},
		{"Origin", ""},
		{"Host", "shop.example"},
		{"Host", "localhost.shop.example"},
		{"Host", "127.0.0.1.shop.example:7420"},
		{"Host", "192.0.2.1:7420"},
	} {
		d := s.with(refused.header, refused.value)
		d.post(t, checkPath, roomyCheck).wantError(t, http.StatusForbidden, "forbidden", refused.header)
		d.get(t, inspectPath+"?name=k").wantError(t, http.StatusForbidden, "forbidden", refused.header)
	}
	for i, host := range []string{s.HTTP, "127.0.0.1", "localhost", "LOCALHOST:7420", "[::1]:7420", "[::1]"} {
		d := decode[decision](t, s.with("Host", host).post(t, checkPath, roomyCheck), http.StatusOK)
		wantEqual(t, "used", d.Used, int64(i+1))
	}
}

func TestToken(t *testing.T) {
	t.Parallel()
	const token = "the-right-token"
	tokenFile := fileWith(t, token+"\n")
	s := fleetOn(t, "embedded").start(t, "--token-file="+tokenFile, "--log-level=debug")
	refused := []string{"", "Bearer", "Bearer wrong", "Bearer " + token + "x", "Basic " + token, token}

	t.Run("HTTP", func(t *testing.T) {
		s.post(t, checkPath, roomyCheck).wantError(t, http.StatusUnauthorized, "unauthenticated", "Authorization")
		for _, authorization := range refused {
			s.with("Authorization", authorization).post(t, checkPath, roomyCheck).wantError(t, http.StatusUnauthorized, "unauthenticated")
		}
		admitted := s.with("Authorization", "Bearer "+token)
		admitted.with("Origin", "null").post(t, checkPath, roomyCheck).wantError(t, http.StatusForbidden, "forbidden")
		wantEqual(t, "used", decode[decision](t, admitted.post(t, checkPath, roomyCheck), http.StatusOK).Used, 1)
		admitted.with("Host", "sluice.example").post(t, checkPath, roomyCheck).wantStatus(t, http.StatusOK)
	})

	t.Run("gRPC", func(t *testing.T) {
		conn, request := s.dial(t), &pb.InspectRequest{Name: "k"}
		_, err := pb.NewSluiceClient(conn).Inspect(patient(t), request)
		wantGRPCError(t, err, codes.Unauthenticated, "unauthenticated")
		for _, authorization := range refused {
			ctx := metadata.AppendToOutgoingContext(patient(t), "authorization", authorization)
			_, err = pb.NewSluiceClient(conn).Inspect(ctx, request)
			wantGRPCError(t, err, codes.Unauthenticated, "unauthenticated")
			held, err := pb.NewSluiceClient(conn).Hold(ctx, &pb.HoldRequest{Acquire: &pb.AcquireRequest{Name: "k"}})
			must(t, err)
			wantGRPCError(t, errorOf(held.Recv()), codes.Unauthenticated, "unauthenticated")
			_, err = openSession(ctx, t, conn).Recv()
			wantGRPCError(t, err, codes.Unauthenticated, "unauthenticated")
		}
		_, err = pb.NewSluiceClient(conn).Inspect(metadata.AppendToOutgoingContext(patient(t), "authorization", "Bearer "+token), request)
		must(t, err)
	})

	t.Run("the Go client", func(t *testing.T) {
		for _, file := range []string{"", fileWith(t, "wrong")} {
			if _, err := s.client(t, client.WithTokenFile(file)).Check(patient(t), roomyRate); !errors.Is(err, client.ErrUnauthenticated) {
				t.Errorf("with the token file %q: got %v, want ErrUnauthenticated", file, err)
			}
		}
		_, err := s.client(t, client.WithTokenFile(tokenFile)).Check(patient(t), roomyRate)
		must(t, err)
	})

	t.Run("probes need none", func(t *testing.T) {
		s.ops.get(t, "/readyz").wantStatus(t, http.StatusOK)
		_, err := grpc_health_v1.NewHealthClient(s.dial(t)).Check(patient(t), &grpc_health_v1.HealthCheckRequest{})
		must(t, err)
	})

	t.Run("a new one needs no restart", func(t *testing.T) {
		must(t, os.WriteFile(tokenFile, []byte("rotated"), 0o600))
		redistest.Eventually(t, "the new token to be admitted", func() bool {
			return s.with("Authorization", "Bearer rotated").post(t, checkPath, roomyCheck).status == http.StatusOK
		})
		s.with("Authorization", "Bearer "+token).post(t, checkPath, roomyCheck).wantError(t, http.StatusUnauthorized, "unauthenticated")
	})

	wantEqual(t, "the log has the token", strings.Contains(s.Log(), token), false)
}

func TestTheClientReadsItsTokenAgainWhenItReconnects(t *testing.T) {
	t.Parallel()
	tokenFile := fileWith(t, "first")
	s := fleetOn(t, "single").start(t, "--token-file="+tokenFile, "--grpc-addr="+socketAddr(t))
	c := s.client(t, client.WithTokenFile(tokenFile))
	must(t, errorOf(c.Check(patient(t), roomyRate)))

	replaceFile(t, tokenFile, "second")
	s.terminate(t)
	s.again(t)
	must(t, errorOf(c.Peek(patient(t), roomyRate)))
}

// replaceFile never lets a reader see the file empty.
func replaceFile(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.Rename(fileWith(t, content), path))
}

func TestUnixSockets(t *testing.T) {
	t.Parallel()
	s := fleetOn(t, "embedded").start(t, "--http-addr="+socketAddr(t), "--grpc-addr="+socketAddr(t))
	paths := []string{strings.TrimPrefix(s.HTTP, "unix:"), strings.TrimPrefix(s.GRPC, "unix:")}
	for _, path := range paths {
		info, err := os.Stat(path)
		must(t, err)
		wantEqual(t, "mode", info.Mode(), os.ModeSocket|0o600)
	}

	// A second sidecar must not take a live socket over.
	wantMention(t, wantExit(t, exitUsage, nil, serveArgs("--redis=embedded", "--http-addr="+s.HTTP)...), "--http-addr")
	// No web page can reach a socket, and tools send all sorts of Host over one.
	s.with("Host", "sluice").post(t, checkPath, roomyCheck).wantStatus(t, http.StatusOK)
	d, err := s.client(t).Check(patient(t), roomyRate)
	must(t, err)
	wantEqual(t, "used", d.Used, 2)

	s.Kill()
	s = s.again(t)
	s.post(t, checkPath, roomyCheck).wantStatus(t, http.StatusOK)
	s.terminate(t)
	for _, path := range paths {
		if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s is left after a clean exit: %v", path, err)
		}
	}
}
