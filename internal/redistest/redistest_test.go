package redistest_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

func TestEachVisitsEverySharedStore(t *testing.T) {
	servers := map[string]int{"single": 1, "sentinel": 2, "cluster": 6}
	var visited []string
	redistest.Each(t, func(t *testing.T, env redistest.Env) {
		visited = append(visited, env.Name)
		if again := redistest.Shared(t, env.Name); again != env {
			t.Errorf("Shared = %+v, want %+v", again, env)
		}
		if env.Rig != nil && len(env.Rig.Servers) != servers[env.Name] {
			t.Errorf("%d servers, want %d", len(env.Rig.Servers), servers[env.Name])
		}
	})
	if want := []string{"embedded", "single", "sentinel", "cluster"}; !slices.Equal(visited, want) {
		t.Errorf("visited %v, want %v", visited, want)
	}
}

func TestNamespace(t *testing.T) {
	t.Run("a long name, with Capitals_and {braces}", func(t *testing.T) {
		first, second := redistest.Namespace(t), redistest.Namespace(t)
		if first == second || !regexp.MustCompile(`^[a-z0-9-]{1,40}$`).MatchString(first) {
			t.Errorf("got %q then %q, want distinct short plain names", first, second)
		}
	})
}
