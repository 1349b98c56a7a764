package skew

import (
	"strings"
	"testing"
	"time"
)

func TestOnlyAWrongClockIsAProblem(t *testing.T) {
	var g Gauge
	at := func(seconds int64) time.Time { return time.Unix(1_800_000_000+seconds, 0) }
	for _, c := range []struct {
		asked, server, answered int64
		want                    string
	}{
		{0, 0, 0, ""},
		{60, 0, 61, "1m0s ahead of"},
		{0, 9, 10, ""},
		{0, 1, 3600, ""}, // its host slept meanwhile
		{0, 7, 1, "6s behind"},
		{0, 6, 1, ""},
	} {
		g.Note(at(c.asked), at(c.server), at(c.answered))
		if got := g.Problem(); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
