package rateheader

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestALongListKeepsItsTightest(t *testing.T) {
	quotas := slices.Repeat([]Quota{{Limit: 9, Remaining: 9, Window: time.Minute}}, 1024)
	quotas[700] = Quota{Policy: "full", Limit: 9, Window: time.Minute, RetryAfter: time.Second}
	header := http.Header{}
	Set(header, quotas...)
	items := strings.Split(header["RateLimit"][0], ", ") //nolint:staticcheck // the draft's spelling
	if len(items) != maxQuotas || items[0] != `"full";r=0;t=1` || header.Get("Retry-After") != "1" {
		t.Errorf("got %v", header)
	}
}
