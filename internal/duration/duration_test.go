package duration

import (
	"math"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"250ms": 250 * time.Millisecond, "1h30m": 90 * time.Minute, "7d": 7 * Day, "1d12h": 36 * time.Hour,
		"1.5d": 36 * time.Hour, "366d": 366 * Day, "0s": 0, "0": 0,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "10", "d", "1dd", "1h1d", "1d5", "-1s", "1d-1h", "1 s", "1w", "106752d", "106751d24h", "1e3s"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %v, want an error", text, got)
		}
	}
}

func TestFormatIsShortAndCanBeParsed(t *testing.T) {
	for _, text := range []string{"0s", "100ms", "10s", "1m", "10m", "1m30s", "1h", "1h30m", "24h", "366d", "25h0m1s"} {
		if d, _ := Parse(text); Format(d) != text {
			t.Errorf("Format(%v) = %q, want %q", d, Format(d), text)
		}
	}
}

func TestRounding(t *testing.T) {
	for d, want := range map[time.Duration]int64{0: 0, 1: 1, time.Millisecond: 1, time.Millisecond + 1: 2, math.MaxInt64: 9223372036855} {
		if got := CeilMillis(d); got != want {
			t.Errorf("CeilMillis(%d) = %d, want %d", d, got, want)
		}
	}
	// Multiplied as it is, this count would wrap to about a second.
	if got := FromMillis(18446744074710); got < 366*Day {
		t.Errorf("a huge count became %v", got)
	}
}
