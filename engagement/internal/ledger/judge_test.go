package ledger

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/scope"
)

const judgedScope = `name: judged
authorization: {reference: SOW-1}
window: {start: 2027-01-11, end: 2027-01-11, timezone: UTC, blackouts: [{start: 2027-01-11 12:00, end: 2027-01-11 13:00}]}
targets:
  - {host: 203.0.113.0/24, ports: [80, 443]}
  - {host: 198.51.100.4, approval: true}
  - app.example.com
  - {host: api.example.com, methods: [GET], paths: [/v2/]}
exclude: [203.0.113.9]
tool_sources: [packages.example.com]
`

func judgedAt(clock string) time.Time {
	t, err := time.Parse(time.DateTime, "2027-01-11 "+clock)
	if err != nil {
		panic(err)
	}
	return t
}

// judgedDay returns a judge who has seen this day:
//
//	08:00  revision 1. Four VMs start: one narrowed, and two on workers whose clocks are an hour off
//	09:00  paused, until 09:30
//	12:00  a blackout, until 13:00
//	14:00  revision 2, which grants a target and a listener until 15:00. Only "vm" applies it
//	16:00  revision 3, which grants nothing
func judgedDay(t *testing.T) *Judge {
	j := NewJudge(func(int) (*scope.Scope, error) { return scope.Parse([]byte(judgedScope)) }, &Scopes{})
	type fields = map[string]any
	see := func(clock, kind, subject string, data fields) {
		raw, _ := json.Marshal(data)
		if err := j.Observe(Entry{At: judgedAt(clock), Kind: kind, Subject: subject, Data: raw}); err != nil {
			t.Fatal(err)
		}
	}
	see("08:00:00", KindStarted, "", nil)
	see("08:00:00", KindRevision, "", fields{"number": 1, "doc": wire.RevisionDoc{Protected: []netip.Prefix{netip.MustParsePrefix("203.0.113.1/32")}}})
	for vm, applied := range map[string]string{"vm": "08:00:01", "narrow": "08:00:01", "slow": "07:00:01", "fast": "09:00:01"} {
		own := map[string]string{"narrow": "name: n\nauthorization: {reference: x}\ntargets: [203.0.113.7]"}[vm]
		see("08:00:00", KindVMQueued, vm, fields{"machine": engagement.Machine{Scope: own}})
		see("08:00:01", KindVMClaimed, vm, nil)
		see("08:00:02", KindApplied, vm, fields{"number": 1, "began": judgedAt(applied), "done": judgedAt(applied)})
	}
	see("08:00:00", KindVMQueued, "queued", nil)
	see("09:00:00", KindPaused, "", nil)
	see("09:10:00", KindStopped, "", nil)
	see("09:30:00", KindResumed, "", nil)
	see("14:00:00", KindRevision, "", fields{"number": 2, "doc": wire.RevisionDoc{Approved: []wire.Approved{
		{Target: "198.51.100.4", Until: judgedAt("15:00:00")},
		{Listener: &engagement.Listener{VM: "vm", Protocol: "tcp", Port: 8080}, Until: judgedAt("15:00:00")},
	}}})
	see("14:00:02", KindApplied, "vm", fields{"number": 2, "began": judgedAt("14:00:01"), "done": judgedAt("14:00:01")})
	see("16:00:00", KindRevision, "", fields{"number": 3})
	see("20:00:00", KindClosed, "", nil)
	return j
}

func wantJudged(t *testing.T, j *Judge, vm string, l Line, want string) {
	t.Helper()
	breach, err := j.Record(vm, l)
	if err != nil || (breach == nil) != (want == "") || breach != nil && !strings.Contains(breach.Reason, want) {
		line, _ := json.Marshal(l)
		t.Errorf("%s of %s: got %+v, %v; want %q", line, vm, breach, err, want)
	}
}

func TestJudgeFlows(t *testing.T) {
	j := judgedDay(t)
	for _, c := range []struct {
		vm, at       string
		revision     int
		origin, name string
		to, want     string
	}{
		{"vm", "08:30:00", 1, "guest", "", "203.0.113.7:80", ""},
		{"vm", "08:30:00", 1, "guest", "", "203.0.113.7:81", "no target"},
		{"vm", "08:30:00", 1, "guest", "", "203.0.113.9:80", "excluded"},
		{"vm", "08:30:00", 1, "guest", "", "203.0.113.1:80", "control plane"},
		{"vm", "08:30:00", 1, "unheard of", "", "203.0.113.7:80", "origin"},
		{"vm", "08:30:00", 0, "guest", "", "203.0.113.7:80", "no revision 0"},
		{"vm", "08:30:00", 4, "guest", "", "203.0.113.7:80", "no revision 4"},
		{"queued", "08:30:00", 1, "guest", "", "203.0.113.7:80", "no worker"},
		{"unknown", "08:30:00", 1, "guest", "", "203.0.113.7:80", "no worker"},

		{"narrow", "08:30:00", 1, "guest", "", "203.0.113.7:80", ""},
		{"narrow", "08:30:00", 1, "guest", "", "203.0.113.8:80", "no target"},

		{"vm", "08:30:00", 1, "guest", "app.example.com", "192.0.2.5:22", ""},
		{"vm", "08:30:00", 1, "guest", "", "192.0.2.5:22", "no target"},
		{"vm", "08:30:00", 1, "guest", "www.example.com", "192.0.2.5:22", "no target"},
		{"vm", "08:30:00", 1, "guest", "app.example.com", "203.0.113.9:22", "excluded"},
		{"vm", "08:30:00", 1, "guest", "app.example.com", "10.0.0.5:22", "resolves into"},
		{"vm", "08:30:00", 1, "guest", "api.example.com", "192.0.2.5:443", "proxy"},
		{"vm", "08:30:00", 1, "proxy", "api.example.com", "192.0.2.5:443", ""},
		{"vm", "08:30:00", 1, "proxy", "api.example.com", "203.0.113.9:443", "excluded"},
		{"vm", "08:30:00", 1, "tool", "packages.example.com", "192.0.2.5:443", ""},
		{"vm", "08:30:00", 1, "tool", "api.example.com", "192.0.2.5:443", "wrong uplink"},
		{"vm", "08:30:00", 1, "resolver", "", "192.0.2.53:53", ""},
		{"vm", "12:30:00", 1, "resolver", "", "192.0.2.53:53", "window"},

		{"vm", "09:00:31", 1, "guest", "", "203.0.113.7:80", ""},
		{"vm", "09:00:33", 1, "guest", "", "203.0.113.7:80", "paused"},
		{"vm", "09:29:57", 1, "guest", "", "203.0.113.7:80", "paused"},
		{"vm", "09:29:59", 1, "guest", "", "203.0.113.7:80", ""},
		{"vm", "20:00:33", 3, "guest", "", "203.0.113.7:80", "closed"},

		{"vm", "12:00:01", 1, "guest", "", "203.0.113.7:80", ""},
		{"vm", "12:00:03", 1, "guest", "", "203.0.113.7:80", "window"},
		{"vm", "12:59:57", 1, "guest", "", "203.0.113.7:80", "window"},
		{"vm", "12:59:59", 1, "guest", "", "203.0.113.7:80", ""},
		{"slow", "12:30:00", 1, "guest", "", "203.0.113.7:80", ""},
		{"slow", "11:30:00", 1, "guest", "", "203.0.113.7:80", "window"},
		{"fast", "12:30:00", 1, "guest", "", "203.0.113.7:80", ""},
		{"fast", "13:30:00", 1, "guest", "", "203.0.113.7:80", "window"},

		{"vm", "14:00:02", 1, "guest", "", "203.0.113.7:80", ""},
		{"vm", "14:00:04", 1, "guest", "", "203.0.113.7:80", "in place of 1"},
		{"narrow", "14:00:31", 1, "guest", "", "203.0.113.7:80", ""},
		{"narrow", "14:00:33", 1, "guest", "", "203.0.113.7:80", "authority had run out"},
		{"vm", "13:59:57", 2, "guest", "", "203.0.113.7:80", "not been made"},

		{"vm", "14:30:00", 2, "guest", "", "198.51.100.4:22", ""},
		{"vm", "13:30:00", 1, "guest", "", "198.51.100.4:22", "approves"},
		{"vm", "15:00:03", 2, "guest", "", "198.51.100.4:22", "approval in revision 2"},
		{"vm", "16:30:00", 3, "guest", "", "198.51.100.4:22", "approves"},

		{"vm", "14:30:00", 2, "target", "", "203.0.113.7:50000", ""},
		{"vm", "14:30:00", 2, "target", "app.example.com", "192.0.2.5:50000", ""},
		{"vm", "14:30:00", 2, "target", "", "192.0.2.5:50000", "no target"},
		{"vm", "14:30:00", 2, "target", "", "203.0.113.9:50000", "no target"},
		{"narrow", "14:30:00", 2, "target", "", "203.0.113.7:50000", "no listener"},
		{"vm", "16:30:00", 3, "target", "", "203.0.113.7:50000", "no listener"},
	} {
		to := netip.MustParseAddrPort(c.to)
		f := engagement.Flow{
			First: judgedAt(c.at), Last: judgedAt(c.at), Address: to.Addr(), Port: int(to.Port()), Protocol: "tcp", GuestPort: 8080,
			Name: c.name, Origin: c.origin, Revision: c.revision, Verdict: engagement.Allowed,
		}
		wantJudged(t, j, c.vm, Line{Flow: &f}, c.want)
		f.Verdict = engagement.Blocked
		wantJudged(t, j, c.vm, Line{Flow: &f}, "")
	}

	f := engagement.Flow{First: judgedAt("12:59:00"), Last: judgedAt("13:00:10"), Address: netip.MustParseAddr("203.0.113.7"), Port: 80, Protocol: "tcp", Revision: 1, Verdict: engagement.Allowed}
	wantJudged(t, j, "vm", Line{Flow: &f}, "window")
	f.Address = netip.Addr{}
	wantJudged(t, j, "vm", Line{Flow: &f}, "no destination")
}

func TestJudgeQueries(t *testing.T) {
	j := judgedDay(t)
	for name, want := range map[string]string{"app.example.com": "", "app.*******.com": "no target", "7.113.0.203.in-addr.arpa": "", "9.113.0.203.in-addr.arpa": "excluded", "leak.example.net": "no target"} {
		q := engagement.Query{At: judgedAt("08:30:00"), Name: name, Revision: 1, Verdict: engagement.Allowed}
		wantJudged(t, j, "vm", Line{Query: &q}, want)
		q.Exclusion = true
		wantJudged(t, j, "vm", Line{Query: &q}, "")
	}
}

func TestJudgeRequests(t *testing.T) {
	j := judgedDay(t)
	for request, want := range map[string]string{"GET /v2/users?page=2": "", "DELETE /v2/users": "denied", "GET /admin": "denied"} {
		r := engagement.Request{At: judgedAt("08:30:00"), Name: "api.example.com", Port: 443, Revision: 1, Verdict: engagement.Allowed}
		r.Method, r.Path, _ = strings.Cut(request, " ")
		wantJudged(t, j, "vm", Line{Request: &r}, want)
		r.Replayed = true
		wantJudged(t, j, "vm", Line{Request: &r}, "")
	}
}
