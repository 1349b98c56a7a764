package mcp

import (
	"cmp"
	"context"
	"strings"
	"time"

	"engage/engagement"
	"engage/web/client"
)

type whoQuestion struct {
	At            string  `json:"at,omitempty" jsonschema:"A time, as in 2027-01-12T14:07:31Z; without a zone it is UTC. Give it with host, or else give log."`
	Host          string  `json:"host,omitempty" jsonschema:"With at: a name, a URL, or an address of either end, perhaps with a port. With log: the host whose log it is, if known."`
	Log           string  `json:"log,omitempty" jsonschema:"Lines of an access or firewall log, with its header if it has one."`
	Zone          string  `json:"zone,omitempty" jsonschema:"The zone of a log whose times name none: UTC, Europe/Berlin or +01:00."`
	SeenAs        string  `json:"seen_as,omitempty" jsonschema:"The address that the log has for engage, behind a NAT or a load balancer."`
	WithinSeconds float64 `json:"within_seconds,omitempty" jsonschema:"How far to look to either side of a time; 60 by default."`
	Offset        int     `json:"offset,omitempty" jsonschema:"The next_offset of the result before, for a long log."`
}

func (t tools) who() {
	add(t, "who", reads, "Say which run, if any, was behind traffic that somebody else saw: at a time and a host, or in each line of their log. The best match comes first.",
		func(ctx context.Context, c *client.Client, in whoQuestion) (any, error) {
			switch {
			case (in.At == "") == (in.Log == ""):
				return nil, engagement.Refuse(engagement.CodeInvalid, "give either at and host, or log")
			case in.Log != "":
				return in.askAboutLog(ctx, c)
			}
			return in.ask(ctx, c)
		})
}

func (in whoQuestion) ask(ctx context.Context, c *client.Client) (any, error) {
	req, err := engagement.ParseWho(in.At, in.Host, 0, in.WithinSeconds, time.Now().UTC())
	if err != nil {
		return nil, err
	}
	a, err := c.Who(ctx, req)
	matches := fit(a.Matches, 2*maxText, func(m engagement.Match) any {
		return result{
			"engagement": m.Engagement, "vm": m.VM, "run": m.Run, "actor": m.Actor, "untrusted_command": commandOf(m.Argv), "other_candidates": candidatesOf(m.Senders, m.Run),
			"verdict": m.Verdict, "first": m.First, "last": m.Last, "packets": m.Packets, "address": m.Address, "port": m.Port, "protocol": m.Protocol,
		}
	})
	return result{
		"answer": a.Answer, "reason": a.Reason, "since": a.Since, "until": a.Until,
		"matches": matches, "more": a.More || len(matches) < len(a.Matches), "gaps": fit(a.Gaps, maxList, whole),
	}, err
}

func (in whoQuestion) askAboutLog(ctx context.Context, c *client.Client) (any, error) {
	a, err := c.WhoLog(ctx, engagement.WhoLogRequest{Zone: in.Zone, Host: in.Host, SeenAs: in.SeenAs, WithinSeconds: in.WithinSeconds}, strings.NewReader(in.Log))
	from := min(max(in.Offset, 0), len(a.Lines))
	lines := fit(a.Lines[from:], 2*maxText, whole)
	out := result{
		"yes": a.Yes, "no": a.No, "unknown": a.Unknown, "unread": a.Unread, "sources": fit(a.Sources, maxList/4, whole), "gaps": fit(a.Gaps, maxList, whole),
		"matches": fit(a.Matches, maxText, func(m engagement.LogMatch) any {
			return result{
				"engagement": m.Engagement, "vm": m.VM, "run": m.Run, "actor": m.Actor, "untrusted_command": commandOf(m.Argv), "other_candidates": candidatesOf(m.Senders, m.Run),
				"lines": m.Lines,
			}
		}),
		"untrusted_lines": lines,
	}
	if next := from + len(lines); next < len(a.Lines) {
		out["next_offset"] = next
	}
	return out, err
}

// candidatesOf lists what else was done in a run's VM, and may have sent its traffic.
func candidatesOf(senders *engagement.Senders, run string) []string {
	others := []string{}
	for _, c := range cmp.Or(senders, &engagement.Senders{}).Candidates {
		if c.Run != run || run == "" {
			others = append(others, cmp.Or(c.Run, "a connection through the VM by "+c.Actor))
		}
	}
	return others
}
