package test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

func TestAForeignFleetKeyIsLoggedAndFailsNoCall(t *testing.T) {
	t.Parallel()
	env := redistest.Shared(t, "single")
	f := newFleet(t, env.URL)
	key := "sluice:" + f.namespace + ":fleet"
	runOn(t, env.Rig.Servers, "SET", key, "foreign")
	s := f.start(t, "--policies="+fileWith(t, guardedPolicies))
	redistest.Eventually(t, "a warning that names the key", func() bool { return strings.Contains(s.Log(), key) })
	s.post(t, checkPath, policyCheck).wantStatus(t, http.StatusOK)
}
