package typed

import (
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h 30m": 90 * time.Minute, "7d": 168 * time.Hour, "1d 1h": 25 * time.Hour, "1.5d": 36 * time.Hour,
		"": 0, "7": 0, "d": 0, "1h1d": 0, "1d-1h": 0, "99999999d": 0,
	} {
		if got, err := Duration(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q is %v, error %v; want %v", text, got, err, want)
		}
	}
}
