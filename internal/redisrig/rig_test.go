package redisrig_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

var (
	secured = redisrig.Options{Replicas: 1, Password: `open "sesame"`, TLS: true}

	selfHealing = map[string]func(redisrig.Options) (*redisrig.Rig, error){
		"sentinel": redisrig.StartSentinel,
		"cluster":  redisrig.StartCluster,
	}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func wantValue(t *testing.T, client redis.Cmdable, key, want string) {
	t.Helper()
	if got, err := client.Get(t.Context(), key).Result(); got != want {
		t.Fatalf("GET %s = %q, %v; want %q", key, got, err, want)
	}
}

// setConfirmed writes key and requires one replica to confirm it.
func setConfirmed(t *testing.T, primary *redisrig.Server, key, value string) {
	t.Helper()
	pipe := primary.Client.Pipeline()
	pipe.Set(t.Context(), key, value, 0)
	wait := pipe.Do(t.Context(), "WAIT", 1, 500)
	_, err := pipe.Exec(t.Context())
	must(t, err)
	if confirmed, _ := wait.Int(); confirmed != 1 {
		t.Fatalf("%d replicas confirmed, want 1", confirmed)
	}
}

// dialURL connects to a secured rig as an application would.
func dialURL(t *testing.T, rig *redisrig.Rig) redis.UniversalClient {
	t.Helper()
	var client redis.UniversalClient
	if len(rig.Sentinels) > 0 {
		o, err := redis.ParseFailoverURL(rig.URL)
		must(t, err)
		o.Password, o.TLSConfig = secured.Password, rig.TLSConfig
		client = redis.NewFailoverClient(o)
	} else {
		o, err := redis.ParseClusterURL(rig.URL)
		must(t, err)
		o.Password, o.TLSConfig = secured.Password, rig.TLSConfig
		client = redis.NewClusterClient(o)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestFailoverThenCrash(t *testing.T) {
	t.Parallel()
	for name, start := range selfHealing {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := redistest.Start(t, start, secured)
			first, err := rig.PrimaryFor("k")
			must(t, err)
			setConfirmed(t, first, "k", "before")

			second, err := rig.Failover(first)
			must(t, err)
			replicas, err := rig.ReplicasOf(second)
			must(t, err)
			if !slices.Equal(replicas, []*redisrig.Server{first}) {
				t.Fatalf("the new primary has %d replicas, want just the old primary", len(replicas))
			}
			wantValue(t, dialURL(t, rig), "k", "before")
			setConfirmed(t, second, "k", "after")

			second.Kill()
			redistest.Eventually(t, "the replica to take over", func() bool {
				primary, _ := rig.PrimaryFor("k")
				return primary == first && first.Client.Get(t.Context(), "k").Val() == "after"
			})
			must(t, second.Restart())
			redistest.Eventually(t, "the restarted server to follow", func() bool {
				replicas, _ := rig.ReplicasOf(first)
				return slices.Contains(replicas, second)
			})
		})
	}
}

func TestSlotMove(t *testing.T) {
	t.Parallel()
	rig := redistest.Start(t, redisrig.StartCluster, secured)
	must(t, dialURL(t, rig).Set(t.Context(), "k", "v", 0).Err())

	move, err := rig.BeginSlotMove("k")
	must(t, err)
	wantValue(t, move.From.Client, "k", "v")
	must(t, move.MoveKeys())
	wantError(t, move.From.Client.Get(t.Context(), "k").Err(), "ASK")
	must(t, move.Finish())
	wantError(t, move.From.Client.Get(t.Context(), "k").Err(), "MOVED")

	owner, err := rig.PrimaryFor("k")
	must(t, err)
	wantValue(t, owner.Client, "k", "v")
}

func TestRestartComesBackEmpty(t *testing.T) {
	t.Parallel()
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	server := rig.Servers[0]
	must(t, server.Client.Set(t.Context(), "k", "v", 0).Err())
	must(t, server.Client.Save(t.Context()).Err())
	must(t, server.Restart())
	wantError(t, server.Client.Get(t.Context(), "k").Err(), redis.Nil.Error())
}

func TestFrozenServerIsNotLive(t *testing.T) {
	t.Parallel()
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	rig.Servers[0].Freeze()
	_, err := rig.Primaries()
	wantError(t, err, "no live primary")
	rig.Servers[0].Thaw()
	_, err = rig.Primaries()
	must(t, err)
}

func TestFailedStartShowsTheServerLog(t *testing.T) {
	t.Parallel()
	_, err := redisrig.StartSingle(redisrig.Options{Args: []string{"--no-such-setting", "1"}})
	wantError(t, err, "no-such-setting")
}

func TestMissingProgramSaysWhatToDo(t *testing.T) {
	t.Setenv("SLUICE_TEST_REDIS", "")
	t.Setenv("PATH", t.TempDir())
	_, err := redisrig.StartSingle(redisrig.Options{})
	wantError(t, err, "make test")
}
