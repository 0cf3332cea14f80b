package httpapi

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/lock"
)

type acquireBody struct {
	Name  string `json:"name"`
	TTL   *span  `json:"ttl"`
	Wait  span   `json:"wait"`
	Owner string `json:"owner"`
}

type grantReply struct {
	Lease      string `json:"lease"`
	Token      int64  `json:"token"`
	ValidForMs int64  `json:"valid_for_ms"`
	WaitedMs   int64  `json:"waited_ms"`
}

func (h *handler) acquire(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[acquireBody](w, r)
	if err != nil {
		return err
	}
	grant, err := h.locker.Acquire(r.Context(), lock.Request{
		Name: body.Name, TTL: (*time.Duration)(body.TTL), Wait: time.Duration(body.Wait), Owner: body.Owner,
	})
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, &grantReply{grant.Lease, grant.Token, grant.ValidFor.Milliseconds(), grant.Waited.Milliseconds()})
	return nil
}

type extendBody struct {
	Lease string `json:"lease"`
	TTL   *span  `json:"ttl"`
}

type extendReply struct {
	ValidForMs int64 `json:"valid_for_ms"`
}

func (h *handler) extend(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[extendBody](w, r)
	if err != nil {
		return err
	}
	validFor, err := h.locker.Extend(r.Context(), body.Lease, (*time.Duration)(body.TTL))
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, &extendReply{validFor.Milliseconds()})
	return nil
}

type releaseBody struct {
	Lease string `json:"lease"`
}

type releaseReply struct {
	Released bool `json:"released"`
}

func (h *handler) release(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[releaseBody](w, r)
	if err != nil {
		return err
	}
	released, err := h.locker.Release(body.Lease)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, &releaseReply{released})
	return nil
}

type holder struct {
	Owner       string `json:"owner"`
	Token       int64  `json:"token"`
	ExpiresInMs int64  `json:"expires_in_ms"`
}

func toHolders(from []fault.Holder) []holder {
	holders := make([]holder, len(from))
	for i, h := range from {
		holders[i] = holder{h.Owner, h.Token, duration.CeilMillis(h.ExpiresIn)}
	}
	return holders
}

type stateReply struct {
	Name    string   `json:"name"`
	Holders []holder `json:"holders"`
	Waiters int64    `json:"waiters"`
}

func (h *handler) inspect(w http.ResponseWriter, r *http.Request) error {
	values, err := query(r, "name")
	if err != nil {
		return err
	}
	state, err := h.locker.Inspect(r.Context(), values.Get("name"))
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, &stateReply{values.Get("name"), toHolders(state.Holders), state.Waiters})
	return nil
}
