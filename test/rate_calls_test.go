package test

import (
	"slices"
	"testing"
	"time"

	pb "github.com/sluice/sluice/api/sluice/v1"
)

// A summary has used+remaining/limit, for the decision and then for each [tier].

const ratePolicies = `
policies:
  api:
    limits: [{limit: 2, window: 1h}, {limit: 10, window: 2h}]
    plans: {pro: [{limit: 5, window: 1h}]}
    overrides:
      - {key: tenant, limits: [{limit: 7, window: 1h}]}
      - {key: "staff-*", unlimited: true}
  login: {limits: [{limit: 1, window: 1h}], block_for: 5h}
  trial: {limits: [{limit: 1, window: 1h}], shadow: true}
`

func TestRateCalls(t *testing.T) {
	t.Parallel()
	eachRateTransport(t, "embedded", ratePolicies, func(t *testing.T, api rates) {
		for name, run := range map[string]func(*testing.T, rates){
			"tiers, plans and overrides": checkByPolicy,
			"lockouts and shadow mode":   checkMarks,
			"check-all":                  checkAllOrNone,
			"peek, record and reset":     peekRecordAndReset,
			"settle":                     settleOnce,
			"bad input":                  refuseBadRateInput,
		} {
			t.Run(name, func(t *testing.T) { run(t, api) })
		}
	})
}

func checkByPolicy(t *testing.T, api rates) {
	user := byPolicy("api", "user")
	d := api.want(t, checkCall(costing(user, 2)), "allowed 2+0/2 [1h allowed 2+0/2] [2h allowed 2+8/10] charged").GetCheck()
	wantNearly(t, "reset_ms", d.GetResetMs(), time.Hour)
	wantNearly(t, "the second tier's reset_ms", d.GetTiers()[1].ResetMs, 2*time.Hour)
	d = api.want(t, checkCall(user), "denied 2+0/2 [1h denied 2+0/2] [2h allowed 2+8/10]").GetCheck()
	wantNearly(t, "retry_after_ms", d.GetRetryAfterMs(), time.Hour)
	api.want(t, checkCall(costing(user, 3)), "never 2+0/2 [1h never 2+0/2] [2h allowed 2+8/10]")

	api.want(t, checkCall(&pb.CheckRequest{Key: "user", Policy: "api", Plan: "pro"}), "allowed 3+2/5 rule=pro charged")
	api.want(t, checkCall(&pb.CheckRequest{Key: "tenant", Policy: "api", Plan: "pro"}), "allowed 1+6/7 rule=tenant charged")
	api.want(t, checkCall(byPolicy("api", "staff-1")), "allowed 0+1000000000000/1000000000000 rule=staff-* unlimited charged")
}

func checkMarks(t *testing.T, api rates) {
	login, trial := byPolicy("login", "user"), byPolicy("trial", "user")
	api.fill(t, login)
	d := api.want(t, checkCall(login), "denied 1+0/1 blocked").GetCheck()
	wantNearly(t, "retry_after_ms", d.GetRetryAfterMs(), 5*time.Hour)
	api.want(t, resetCall(login), "reset")
	api.fill(t, login)

	api.fill(t, trial)
	api.want(t, checkCall(trial), "allowed 1+0/1 shadow_denied charged")
}

func checkAllOrNone(t *testing.T, api rates) {
	site, member := perHour("site", 100), perHour("member", 1)
	charged := api.want(t, checkAllCall(0, site, member), "allowed (allowed 1+99/100 charged) (allowed 1+0/1 charged)").GetCheckAll()
	denied := api.want(t, checkAllCall(0, site, member), "denied (allowed 1+99/100) (denied 1+0/1)").GetCheckAll()
	wantNearly(t, "retry_after_ms", denied.GetRetryAfterMs(), time.Hour)
	api.want(t, checkAllCall(0, costing(site, 101), member), "never (never 1+99/100) (denied 1+0/1)")
	api.want(t, settleCall(costing(member, 0), charged.GetResults()[1].Charge), "settled true")
	api.want(t, checkAllCall(dayMillis, member), "allowed (allowed 1+0/1 charged)")

	most := api.do(t, checkAllCall(0, slices.Repeat([]*pb.CheckRequest{site}, maxChecks)...)).GetCheckAll()
	wantEqual(t, "results", len(most.GetResults()), maxChecks)
	api.want(t, peekCall(site), "allowed 65+35/100")
}

func peekRecordAndReset(t *testing.T, api rates) {
	k := perHour("recorded", 3)
	api.want(t, peekCall(k), "allowed 0+3/3")
	api.want(t, peekCall(costing(k, 4)), "never 0+3/3")
	charge := api.want(t, recordCall(costing(k, 5)), "allowed 5+0/3 charged").GetCheck().GetCharge()
	wantNearly(t, "retry_after_ms", api.want(t, peekCall(k), "denied 5+0/3").GetCheck().GetRetryAfterMs(), time.Hour)
	api.want(t, resetCall(k), "reset")
	api.want(t, settleCall(costing(k, 9), charge), "settled false")
	api.want(t, peekCall(k), "allowed 0+3/3")
}

func settleOnce(t *testing.T, api rates) {
	k := perHour("settled", 10)
	first := api.want(t, checkCall(costing(k, 6)), "allowed 6+4/10 charged").GetCheck().GetCharge()
	api.wantError(t, settleCall(k, first), "invalid_request", "cost is required")
	api.wantError(t, settleCall(costing(perHour("other", 10), 0), first), "invalid_request", "charge")
	api.want(t, settleCall(costing(k, 2), first), "settled true")
	api.want(t, settleCall(costing(k, 0), first), "settled false")
	second := api.want(t, checkCall(k), "allowed 3+7/10 charged").GetCheck().GetCharge()
	api.want(t, settleCall(costing(k, 20), second), "settled true")
	api.want(t, peekCall(k), "denied 22+0/10")
}

func refuseBadRateInput(t *testing.T, api rates) {
	k := perHour("untouched", 100)
	charge := api.want(t, checkCall(k), "allowed 1+99/100 charged").GetCheck().GetCharge()
	amongOthers := func(r *pb.CheckRequest) *pb.Call { return checkAllCall(0, k, r) }
	settling := func(r *pb.CheckRequest) *pb.Call { return settleCall(costing(r, 5), charge) }
	for _, call := range []func(*pb.CheckRequest) *pb.Call{checkCall, amongOthers, peekCall, recordCall, settling, resetCall} {
		api.wantError(t, call(&pb.CheckRequest{}), "invalid_request", "key")
		api.wantError(t, call(byPolicy("apj", "k")), "unknown_policy", `"apj"`, `"api"`)
		api.wantError(t, call(&pb.CheckRequest{Key: "k", Policy: "api", Plan: "gold"}), "invalid_request", `plan "gold"`, `"pro"`)
		api.wantError(t, call(&pb.CheckRequest{Key: "k", Policy: "api", Limit: k.Limit}), "invalid_request", "policy", "limit")
		api.wantError(t, call(waiting(k, dayMillis+1)), "invalid_request", "wait")
		api.wantError(t, call(waiting(k, -1)), "invalid_request", "wait")
	}
	for _, call := range []func(*pb.CheckRequest) *pb.Call{checkCall, amongOthers, peekCall, recordCall, resetCall} {
		api.wantError(t, call(costing(k, 0)), "invalid_request", "cost")
	}
	for _, call := range []func(*pb.CheckRequest) *pb.Call{amongOthers, peekCall, recordCall, settling, resetCall} {
		api.wantError(t, call(waiting(k, 1)), "invalid_request", "wait")
	}
	api.wantError(t, amongOthers(byPolicy("apj", "k")), "unknown_policy", "checks[1]")
	api.wantError(t, checkAllCall(0), "invalid_request", "checks")
	api.wantError(t, checkAllCall(0, slices.Repeat([]*pb.CheckRequest{k}, maxChecks+1)...), "invalid_request", "checks")
	api.wantError(t, checkAllCall(dayMillis+1, k), "invalid_request", "wait")
	api.wantError(t, settleCall(nil, charge), "invalid_request", "key")
	api.wantError(t, settleCall(costing(k, -1), charge), "invalid_request", "cost")
	api.wantError(t, settleCall(costing(k, 0), charge[1:]), "invalid_request", "charge")

	api.want(t, checkCall(waiting(k, dayMillis)), "allowed 2+98/100 charged")
	api.want(t, settleCall(costing(k, 0), charge), "settled true")
}
