package report

import (
	"slices"
	"strings"

	"engage/engagement"
	"engage/scope"
)

// clauseNames gives the keys of a scope file as a client would say them.
var clauseNames = map[string]string{
	"authorization.contact": "Contact", "targets": "Targets", "exclude": "Excluded", "tool_sources": "Tool sources",
	"services": "Services", "header": "Identifying header",
	"dns.zones": "DNS zones", "dns.networks": "DNS networks", "limits.vm_ttl": "VM lifetime",
}

func (c *composer) scope() {
	c.paragraph("These are the terms of revision ", c.Status.Revision, " of the scope. The testing tools could not change or get round those marked enforced.")
	for _, r := range c.Revisions {
		if r.Number == c.Status.Revision {
			c.aside("SHA-256 of the scope file: ", code(r.SHA256))
		}
	}
	summary := c.Scope.Summary()
	var clauses []scope.Clause
	for _, clause := range summary.Clauses {
		switch {
		case slices.Contains([]string{"name", "objective", "authorization.client", "authorization.reference", "toolkit", "tool_uplink", "plan"}, clause.Key):
		case strings.HasSuffix(clause.Key, ".reason") && len(clauses) > 0:
			clauses[len(clauses)-1].Text += " (" + clause.Text + ")"
		case clause.Key == "window" && clause.Line == 0:
			bounds := c.Scope.Window.Bounds(c.Status.Started)
			clause.Text = minute(bounds.Start) + " to " + minute(bounds.End) + " UTC"
			fallthrough
		default:
			clauses = append(clauses, clause)
		}
	}
	clauses = joinAlike(clauses)
	table(&c.flow, "terms", "Term|Value|Standing", clauses, summary.Omitted, func(clause scope.Clause) []line {
		name, ok := clauseNames[clause.Key]
		if !ok {
			name = strings.NewReplacer("limits.", "", ".", " ", "_", " ").Replace(clause.Key)
			name = strings.ToUpper(name[:1]) + name[1:]
		}
		return row(name, clause.Text, muted(string(clause.Status)))
	})
	if len(c.Revisions) > 1 {
		c.heading("Revisions")
		table(&c.flow, "revisions", "No.|Made (UTC)|By|Reason", c.Revisions, 0, func(r engagement.Revision) []line {
			return row(r.Number, minute(r.Created), r.Actor, r.Reason)
		})
	}
	c.approvals()
}

// joinAlike gives a list one row, so that a long one cannot push the
// exclusions and limits off the end of the table.
func joinAlike(clauses []scope.Clause) (joined []scope.Clause) {
	for _, clause := range clauses {
		i := slices.IndexFunc(joined, func(c scope.Clause) bool { return c.Key == clause.Key && c.Status == clause.Status })
		if i < 0 {
			joined = append(joined, clause)
		} else {
			joined[i].Text += "; " + clause.Text
		}
	}
	return joined
}
