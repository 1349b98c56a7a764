package mcp

import (
	"context"

	"engage/engagement"
	"engage/findings"
	"engage/web/client"
)

type hostFilter struct {
	Host string `json:"host,omitempty" jsonschema:"Only this address, prefix or name."`
	Run  string `json:"run,omitempty" jsonschema:"Only what this run saw."`
	page
}

func (t tools) results() {
	addWithin(t, "list_services", reads, "List the open ports that scans have reported, with the first of their paths and technologies.", func(ctx context.Context, c *client.Client, name string, in struct {
		within
		hostFilter
	}) (any, error) {
		read := engagement.Pages(ctx, c.Services, name, engagement.AssetFilter{Host: in.Host, Run: in.Run})
		return listing("untrusted_services", engagement.Paging{Cursor: in.Cursor}, read, describeService)
	})
	addWithin(t, "list_findings", reads, "List the findings, the most severe first.", func(ctx context.Context, c *client.Client, name string, in struct {
		within
		hostFilter
		Severity []string `json:"severity,omitempty" jsonschema:"Any of info, low, medium, high and critical."`
	}) (any, error) {
		read := engagement.Pages(ctx, c.Findings, name, engagement.FindingFilter{Host: in.Host, Run: in.Run, Severity: in.Severity, BySeverity: true})
		return listing("untrusted_findings", engagement.Paging{Cursor: in.Cursor}, read, func(f engagement.Finding) any { return describeFinding(f) })
	})
	add(t, "get_finding", reads, "Read one finding, with its evidence.", func(ctx context.Context, c *client.Client, in oneFinding) (any, error) {
		f, err := c.Finding(ctx, in.Finding)
		return result{"untrusted_finding": detailFinding(f)}, err
	})
	add(t, "triage_finding", adds, "Say what a finding is worth, after checking it. A draft stays a draft, unless the token is an operator's.", func(ctx context.Context, c *client.Client, in struct {
		oneFinding
		Status   string   `json:"status,omitempty" jsonschema:"open, confirmed, false_positive, accepted or fixed."`
		Severity string   `json:"severity,omitempty" jsonschema:"info, low, medium, high or critical."`
		Note     string   `json:"note,omitempty" jsonschema:"Why, for the team. The client never sees it."`
		Runs     []string `json:"runs,omitempty" jsonschema:"Further runs that show it."`
	}) (any, error) {
		triage := engagement.Triage{Status: engagement.FindingStatus(in.Status), Severity: findings.Severity(in.Severity), Note: in.Note}
		for _, run := range in.Runs {
			triage.Citations = append(triage.Citations, engagement.Citation{Run: run})
		}
		f, err := c.Triage(ctx, in.Finding, triage)
		return result{"untrusted_finding": describeFinding(f.Finding)}, err
	})
	addWithin(t, "list_blocked_flows", reads, "List the traffic, lookups and proxy requests that the scope refused, the newest first.", func(ctx context.Context, c *client.Client, name string, in struct {
		within
		Run string `json:"run,omitempty" jsonschema:"Only this run's."`
		VM  string `json:"vm,omitempty" jsonschema:"Only this VM's."`
		page
	}) (any, error) {
		read := engagement.Pages(ctx, c.Blocked, name, engagement.BlockedFilter{Run: in.Run, VM: in.VM})
		return listing("flows", engagement.Paging{Cursor: in.Cursor, Newest: true}, read, func(f engagement.BlockedAttempt) any {
			out := result{"at": f.At, "address": f.Address, "port": f.Port, "protocol": f.Protocol, "packets": f.Count, "code": f.Code, "line": f.Line, "reason": clip(f.Reason, 300), "run": f.Run}
			if f.Name != "" {
				out["untrusted_name"] = clip(f.Name, 300)
			}
			return out
		})
	})
}

func shown(a findings.Asset) findings.Asset {
	a.Hostname = clip(a.Hostname, 300)
	return a
}

func describeFinding(f engagement.Finding) result {
	out := result{"finding": f.ID, "severity": f.Severity, "status": f.Status, "title": clip(f.Title, 400), "asset": shown(f.Asset), "run": f.Run}
	if f.Location != "" {
		out["location"] = clip(f.Location, 400)
	}
	if f.Draft {
		out["draft"] = true
	}
	if f.MergedInto != "" {
		out["merged_into"] = f.MergedInto
	}
	return out
}

func describeService(s engagement.Service) any {
	paths := fit(s.Paths, maxList, func(p findings.Path) any { return clip(p.Hostname+p.String(), 300) })
	return struct {
		findings.Service
		Technologies []any `json:"technologies,omitempty"`
		Paths        []any `json:"paths,omitempty"`
	}{
		findings.Service{
			Asset: shown(s.Asset), Name: clip(s.Name, 100), Product: clip(s.Product, 200), Version: clip(s.Version, 100), TLS: s.TLS,
			PathsCut: s.PathsCut || len(paths) < len(s.Paths),
		},
		fit(s.Technologies, maxList/4, func(t findings.Technology) any { return clip(t.String(), 200) }),
		paths,
	}
}
