package console

import (
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"engage/attacktree"
	"engage/engagement"
	"engage/engagement/health"
	"engage/findings"
	"engage/internal/prose"
	"engage/scope"
)

// functions are what templates format with.
var functions = template.FuncMap{
	"comma": prose.Number, "count": prose.Count, "size": size, "words": words, "sentence": sentence, "tone": tone,
	"stamp": stamp, "relative": relative, "span": span, "took": took, "past": func(t time.Time) bool { return t.Before(time.Now()) },
	"command": command, "endpoint": endpoint, "details": details, "editable": editable,
	"join": strings.Join, "hasPrefix": strings.HasPrefix, "pathOf": pathOf, "pathEscape": url.PathEscape, "pathIn": pathIn, "verdicts": verdicts, "lines": numberedLines,
	"markdown": markdown, "proseFields": func() []string { return findings.ProseFields },
	"heading": func(s string) string { return strings.ToUpper(s[:1]) + s[1:] },
	"spaced":  func(lines string) string { return strings.ReplaceAll(lines, "\n", " ") },
	"list":    func(items ...any) []any { return items },
	"dict": func(pairs ...any) map[any]any {
		m := map[any]any{}
		for pair := range slices.Chunk(pairs, 2) {
			m[pair[0]] = pair[1]
		}
		return m
	},
	"severities": func() []string { return []string{"critical", "high", "medium", "low", "info"} },
	"statuses":   func() []string { return []string{"open", "confirmed", "accepted", "false_positive", "fixed"} },
	"total": func(counts map[string]int) (n int) {
		for _, c := range counts {
			n += c
		}
		return n
	},
	"active": func(runs map[engagement.RunState]int) int {
		return runs[engagement.RunQueued] + runs[engagement.RunStarting] + runs[engagement.RunRunning]
	},
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// words writes a constant such as timed_out for people.
func words(v any) string { return strings.ReplaceAll(fmt.Sprint(v), "_", " ") }

// sentence starts a message with a capital if its first word is a plain one.
// A name, an ID or a key stays as it is typed.
func sentence(s string) string {
	first, _, _ := strings.Cut(s, " ")
	if slices.Contains([]string{"a", "an", "the", "this", "there", "you", "your", "too", "no", "only", "give", "it", "that"}, first) {
		return strings.ToUpper(s[:1]) + s[1:]
	}
	return s
}

// tones gives each state the class that colours it. Any other is neutral.
var tones = map[any]string{
	engagement.Open: "good", engagement.Paused: "warn", engagement.Stopped: "bad",
	engagement.InScope: "good", engagement.Incomplete: "warn", engagement.Violation: "bad",
	engagement.RunStarting: "busy", engagement.RunRunning: "busy", engagement.RunTimedOut: "warn", engagement.RunCutShort: "warn",
	engagement.RunFailed: "bad", engagement.RunLost: "bad",
	engagement.VMStarting: "busy", engagement.VMRunning: "good", engagement.VMLost: "bad",
	engagement.Allowed: "good", engagement.Blocked: "bad", engagement.Throttled: "warn",
	engagement.ApprovalPending: "warn", engagement.ApprovalGranted: "good", engagement.ApprovalDenied: "bad",
	engagement.FindingConfirmed: "busy", engagement.FindingFixed: "good",
	engagement.CoverageTested: "good", engagement.CoverageCutShort: "warn", engagement.CoverageAddressOnly: "warn", engagement.CoverageBlocked: "bad",
	engagement.PlanRunning: "busy", engagement.PlanInterrupted: "warn", engagement.PlanDone: "good",
	findings.Present: "bad", findings.Fixed: "good", findings.Unverified: "warn", engagement.Pending: "busy",
	engagement.WhoYes: "busy", engagement.WhoUnknown: "warn", engagement.WhoUnread: "warn",
	health.AsBefore: "good", health.NotVerified: "warn", health.Failing: "bad",
	attacktree.Kept: "good",
	scope.Enforced:  "good", scope.ApprovalGated: "warn", scope.Widens: "warn", scope.Narrows: "good",
}

func tone(state any) string { return tones[state] }

func timeOf(v any) time.Time {
	if p, ok := v.(*time.Time); ok && p != nil {
		return *p
	}
	t, _ := v.(time.Time)
	return t
}

// stamp writes a time in UTC, as the evidence has it.
func stamp(v any) string {
	if t := timeOf(v); !t.IsZero() {
		return prose.Time(t.UTC())
	}
	return ""
}

// relative writes a time as in "in 7h 58m" or "3m ago".
func relative(v any) string {
	switch d := time.Until(timeOf(v)); {
	case timeOf(v).IsZero():
		return ""
	case d > time.Second:
		return "in " + span(d.Seconds())
	case d > -time.Minute:
		return "just now"
	default:
		largest, _, _ := strings.Cut(span(-d.Seconds()), " ")
		return largest + " ago"
	}
}

// span writes seconds in their two largest units.
func span(seconds float64) string {
	units := []struct {
		seconds int64
		name    string
	}{{86400, "d"}, {3600, "h"}, {60, "m"}, {1, "s"}}
	n := int64(seconds)
	for i, u := range units[:3] {
		if n < u.seconds {
			continue
		}
		text := fmt.Sprint(n/u.seconds, u.name)
		if rest := n % u.seconds / units[i+1].seconds; rest > 0 {
			text += fmt.Sprintf(" %d%s", rest, units[i+1].name)
		}
		return text
	}
	if seconds < 10 {
		return humanize.FtoaWithDigits(max(seconds, 0), 1) + "s"
	}
	return fmt.Sprint(n, "s")
}

// took writes how long a run lasted, or has so far.
func took(run engagement.Run) string {
	switch {
	case run.Started == nil:
		return ""
	case run.Ended == nil:
		return span(time.Since(*run.Started).Truncate(time.Second).Seconds())
	}
	return span(run.Ended.Sub(*run.Started).Seconds())
}

// command writes arguments as they would be typed at a shell.
func command(argv []string) string {
	if len(argv) == 3 && (argv[0] == "bash" || argv[0] == "sh" || argv[0] == "/bin/sh") && argv[1] == "-c" {
		return argv[2]
	}
	return engagement.CommandLine(argv)
}

// endpoint writes an address with its port, if it has one.
func endpoint(address fmt.Stringer, port int) string {
	if port == 0 {
		return address.String()
	}
	return net.JoinHostPort(address.String(), strconv.Itoa(port))
}

// pathIn returns what a finding's location adds to its service: a URL from its path on, or a file.
func pathIn(location string) string {
	_, rest, isURL := strings.Cut(location, "://")
	if !isURL {
		return location
	}
	if _, path, _ := strings.Cut(rest, "/"); path != "" {
		return "/" + path
	}
	return ""
}

// details writes an event's data on one line, without what is empty.
func details(data json.RawMessage) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil {
		return string(data)
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value := string(fields[key])
		_ = json.Unmarshal(fields[key], &value) // all but text stays JSON
		if !slices.Contains([]string{"", "null", "{}", "[]"}, value) {
			parts = append(parts, key+": "+value)
		}
	}
	return strings.Join(parts, " · ")
}

// shownLines bounds a listing of a scope file.
const shownLines = 5000

// numberedLines returns a file's first lines by their number.
func numberedLines(text string) map[int]string {
	lines := map[int]string{}
	for line := range strings.Lines(text) {
		if len(lines) == shownLines {
			lines[shownLines+1] = "… download the file to read the rest"
			break
		}
		lines[len(lines)+1] = strings.TrimSuffix(line, "\n")
	}
	return lines
}
