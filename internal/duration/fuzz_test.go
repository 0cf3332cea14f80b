package duration

import (
	"strings"
	"testing"
	"time"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"250ms", "1h30m", "7d", "1.5d12h", "106751d23h47m16s", "106752d", ".d", "1d-1h", "1µs"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := Parse(text)
		if !strings.ContainsAny(text, "d+-") {
			if want, wantErr := time.ParseDuration(text); (err == nil) != (wantErr == nil) || d != want {
				t.Fatalf("got %v, %v, but package time gives %v, %v", d, err, want, wantErr)
			}
		}
		if err != nil {
			return
		}
		if again, err := Parse(Format(d)); d < 0 || again != d || err != nil {
			t.Fatalf("%v is written %q, which reads as %v, %v", d, Format(d), again, err)
		}
	})
}
