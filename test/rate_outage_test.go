package test

import (
	"net/http"
	"testing"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
)

const outagePolicies = `
policies:
  error: {limits: [{limit: 1, window: 1h}]}
  deny:  {limits: [{limit: 1, window: 1h}], on_error: deny}
  allow: {limits: [{limit: 1, window: 1h}], on_error: allow}
  local: {limits: [{limit: 1, window: 1h}], on_error: local}
`

func TestOnError(t *testing.T) {
	t.Parallel()
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{})
	s := startCutOff(t, rig, "--policies="+fileWith(t, outagePolicies))
	awaitRedis := func(key string) {
		t.Helper()
		api := ratesByHTTP(t, s)
		for _, policy := range []string{"error", "deny", "allow", "local"} {
			k := byPolicy(policy, key)
			// On a busy machine, a call can time out even now.
			redistest.Eventually(t, "Redis to count for "+policy, func() bool { return summaryOf(api.do(t, checkCall(k))) == "denied 1+0/1" })
		}
	}
	awaitRedis("before")

	rig.Servers[0].Kill()
	for name, connect := range rateTransports {
		t.Run(name, func(t *testing.T) {
			api := connect(t, s)
			failing, denying, allowing, local := byPolicy("error", name), byPolicy("deny", name), byPolicy("allow", name), byPolicy("local", name)
			for _, call := range []*pb.Call{checkCall(failing), checkCall(perHour(name, 1)), checkAllCall(0, local, failing), resetCall(allowing)} {
				api.wantError(t, call, "unavailable", "Redis")
			}
			api.want(t, checkAllCall(0, allowing, denying), "denied (allowed 0+1/1 degraded) (denied 1+0/1 degraded)")
			charge := api.want(t, checkCall(allowing), "allowed 0+1/1 degraded charged").GetCheck().GetCharge()
			api.want(t, settleCall(costing(allowing, 0), charge), "settled false")
			api.want(t, checkCall(local), "allowed 1+0/1 degraded charged")
			api.want(t, checkCall(local), "denied 1+0/1 degraded")
		})
	}
	denied := s.post(t, checkPath, `{"key":"k","policy":"deny"}`)
	denied.wantStatus(t, http.StatusTooManyRequests)
	wantEqual(t, "Retry-After", denied.header.Get("Retry-After"), "1")

	must(t, rig.Servers[0].Restart())
	awaitRedis("after")
}
