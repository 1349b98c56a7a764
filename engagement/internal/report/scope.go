package report

import (
	"slices"
	"strings"

	"engage/engagement"
	"engage/scope"
)

// clauseNames gives the keys of a scope file as a client would say them.
var clauseNames = map[string]string{
	"authorization.contact": "Contact", "targets": "Target", "exclude": "Excluded", "tool_sources": "Tool source",
	"dns.zones": "DNS zone", "dns.networks": "DNS network", "limits.vm_ttl": "VM lifetime",
}

func (c *composer) scope() {
	c.section("Scope")
	c.paragraph("These are the terms of revision ", c.Status.Revision, " of the scope. Those marked enforced were kept from outside the testing tools, which could not change them.")
	summary := c.Scope.Summary()
	var clauses []scope.Clause
	for _, clause := range summary.Clauses {
		switch {
		case slices.Contains([]string{"name", "objective", "authorization.client", "authorization.reference", "toolkit", "tool_uplink", "plan"}, clause.Key):
		case clause.Key == "limits.tool_bytes" && len(c.Scope.ToolSources) == 0:
		case strings.HasSuffix(clause.Key, ".reason") && len(clauses) > 0:
			clauses[len(clauses)-1].Text += " (" + clause.Text + ")"
		default:
			clauses = append(clauses, clause)
		}
	}
	table(&c.document, "terms", "Term|Value|Standing", clauses, summary.Omitted, func(clause scope.Clause) []line {
		name, ok := clauseNames[clause.Key]
		if !ok {
			name = strings.NewReplacer("limits.", "", ".", " ", "_", " ").Replace(clause.Key)
			name = strings.ToUpper(name[:1]) + name[1:]
		}
		return row(name, clause.Text, muted(string(clause.Status)))
	})
	if len(c.Revisions) > 1 {
		c.heading("Revisions")
		table(&c.document, "revisions", "No.|Made (UTC)|By|Reason", c.Revisions, 0, func(r engagement.Revision) []line {
			return row(r.Number, minute(r.Created), r.Actor, r.Reason)
		})
	}
}
