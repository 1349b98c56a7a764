package console

import (
	"strings"
	"testing"

	"engage/engagement"
	"engage/internal/prose"
)

func TestOutputReadsTheSameHoweverItIsCut(t *testing.T) {
	const output = "\x1b[1;31mred\x1b[0m\r\n10%\r99%\n\u00e9\u4e16\U0001F600 \u202eback \x1b]0;title\x07 \xff\xe4\xb8 \x1b[3"
	const want = "red\n10%\n99%\n\u00e9\u4e16\U0001F600 " + `\u202eback \x1b]0;title\a \xff\xe4\xb8 \x1b[3`
	for i := range len(output) {
		for j := i; j <= len(output); j++ {
			var tr transcriber
			got := tr.next([]byte(output[:i]), false) + tr.next([]byte(output[i:j]), false) + tr.next([]byte(output[j:]), false) + tr.next(nil, true)
			if got != want {
				t.Fatalf("cut at %d and %d it reads %q, want %q", i, j, got, want)
			}
		}
	}
}

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{fileName("../../.ssh/id\r\n\u202e.txt"), "_.._.ssh_id___.txt"}, {fileName("..."), "file"},
		{fileName("報告.txt"), "報告.txt"}, {fileName(strings.Repeat("報", 100) + ".txt"), strings.Repeat("報", 65) + ".txt"},
		{span(0.25), "0.2s"}, {span(59.9), "59s"}, {span(3600), "1h"}, {span(90061), "1d 1h"},
		{prose.Number("18446744073709551616"), "18,446,744,073,709,551,616"}, {prose.Number(float64(1 << 64)), "1.8×10¹⁹"}, {prose.Number(1e7), "10,000,000"},
		{prose.Count(1, "address"), "1 address"}, {prose.Count(1200, "address"), "1,200 addresses"},
		{command([]string{"echo", "it's", "", "a b"}), `echo 'it'\''s' '' 'a b'`}, {command([]string{"sh", "-c", "a | b"}), "a | b"},
		{sentence("the window is closed"), "The window is closed"}, {sentence("harbour is paused"), "harbour is paused"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestChart(t *testing.T) {
	timeline := engagement.Timeline{StepSeconds: 10, Buckets: []engagement.Bucket{{}, {Counters: engagement.Counters{Allowed: 9000, Blocked: 1}}}}
	c := drawChart(timeline, 1500)
	if c.Peak != 901 || c.Top != 2000 || c.CapY != 25 || len(c.Bars) != 1 {
		t.Fatalf("the chart is %+v", c)
	}
	if allowed, blocked := c.Bars[0].Parts[0], c.Bars[0].Parts[1]; allowed.Height != 45 || blocked.Height != leastHeight || blocked.Y != 55-leastHeight {
		t.Errorf("the bar is %+v", c.Bars[0])
	}
	if c := drawChart(timeline, 1_000_000); c.CapY != 0 || c.Top != 1000 {
		t.Errorf("a distant cap flattens the chart: %+v", c)
	}
}
