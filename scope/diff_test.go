package scope

import (
	"fmt"
	"strings"
	"testing"
)

func TestDiff(t *testing.T) {
	const net, wild = "targets: [192.0.2.0/24]\n", "targets: ['*.a.example']\n"
	// Each change widens, and undoing it must narrow, unless it widens both ways.
	for _, c := range []struct {
		before, after, want string
		bothWays            bool
	}{
		{"targets: [192.0.2.0/25]", net, "192.0.2.128/25: not in scope > allowed", false},
		{net + "exclude: [{host: 192.0.2.9, ports: [22]}]", net, "192.0.2.9 (22): excluded > allowed", false},
		{"targets: [{host: 192.0.2.0/24, approval: true}]", net, "192.0.2.0/24: needs approval > allowed", false},
		{net + "exclude: [db.a.example]", net, "db.a.example: excluded > not in scope", false},
		{wild + "exclude: [192.0.2.9]", wild, "192.0.2.9: excluded > not in scope", false},
		{net + "exclude: ['*.a.example', db.a.example]", net + "exclude: ['*.a.example']", "the addresses of db.a.example: excluded > not in scope", false},
		{"targets: [x.a.example]", wild, "*.a.example: not in scope > allowed", false},
		{"targets: [{host: a.example, ports: [80], shared: true}]", "targets: ['a.example:80']", "a.example (80): through the proxy > allowed", false},
		{"targets: [{host: a.example, paths: [/v2/x]}]", "targets: [{host: a.example, paths: [/v2/]}]", "requests to a.example", false},
		{"targets: [{host: a.example, requests_per_second: 1}]", "targets: [{host: a.example, shared: true}]", "requests to a.example", false},
		{net, net + "tool_sources: [a.example]", "a.example (80, 443): not in scope > tool source", false},
		{wild, wild + "dns: {networks: [10.0.0.0/16]}", "names that resolve to 10.0.0.0/16: refused > accepted", false},
		{net, net + "dns: {zones: [corp.example]}", "names under corp.example: do not resolve > resolve", false},
		{net, net + "limits: {packets_per_second: 1001}", "limits.packets_per_second: 1000 > 1001", false},
		{net + "limits: {total_egress: 5GiB}", net, "limits.total_egress: 5 GiB > none", false},
		{"targets: [192.0.2.0/24, {host: 192.0.2.9, packets_per_second: 20}]", net, "packets a second to 192.0.2.9: 20 > ", false},
		{"targets: [{host: a.example, packets_per_second: 20}]", "targets: [{host: a.example, packets_per_second: 21}]", "packets a second to a.example: 20 > 21", false},
		{"targets: [{host: 192.0.2.9, packets_per_second: 9, critical: true}]", "targets: [{host: 192.0.2.9, packets_per_second: 9}]", "192.0.2.9: critical > not critical", false},
		{net, net + "agent_impact: intrusive", "agent_impact: none > agents need no approval for intrusive", false},
		{net + "isolation: hardware", net, "isolation: hardware > any", false},
		{net, net + "window: {end: 2027-02-01}", "window", false},
		{net + "window: {timezone: UTC, hours: 08:00-18:00}", net, "window.hours", false},
		{net + "window: {timezone: UTC, hours: 08:00-18:00}", net + "window: {timezone: Europe/Paris, hours: 08:00-18:00}", "window.hours", true},
		{net + "window: {timezone: Asia/Shanghai, end: 2027-01-22}", net + "window: {timezone: America/Chicago, end: 2027-01-22}", "window.timezone", false},
		{net + "uplink: vpn", net, "uplink: vpn > host", true},
	} {
		before, after := parse(t, c.before), parse(t, c.after)
		diff, undo := Diff(before, after, monday), Diff(after, before, monday)
		if len(diff.Changes) != 1 || !diff.Widens || diff.Narrows || undo.Widens != c.bothWays || undo.Narrows == c.bothWays {
			t.Errorf("%q to %q: got %+v, and back %+v", c.before, c.after, diff, undo)
		} else if got := diff.Changes[0]; !strings.HasPrefix(fmt.Sprintf("%s: %s > %s", got.Subject, got.Before, got.After), c.want) {
			t.Errorf("%q to %q: got %+v, want %s", c.before, c.after, got, c.want)
		}
	}
}

func TestDiffIgnoresSpelling(t *testing.T) {
	diff := Diff(parse(t, "targets: [192.0.2.0/24, '*.a.example']"),
		parse(t, "targets: [x.A.example, '*.a.example.', 192.0.2.128-255, 192.0.2.0/25]\nuplink: host"), monday)
	same(t, "difference", diff, Difference{Changes: []Change{}})
}
