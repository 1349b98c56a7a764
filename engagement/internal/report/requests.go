package report

import (
	"github.com/dustin/go-humanize"

	"engage/engagement"
	"engage/internal/prose"
)

// tellOfRequests says how much of the web traffic is on record, and what went to hosts that are no targets.
func tellOfRequests(c *composer) {
	services := c.Requests
	if len(services) > 0 && services[0].Service == "" {
		c.heading("Web requests")
		c.paragraph(requestsToTargets(services[0], c.Scope.Header.String()))
		services = services[1:]
	}
	if len(services) == 0 {
		return
	}
	c.heading("Services that the testers used")
	c.paragraph("The tools sent data to these hosts, which are not targets and were not tested.")
	table(&c.flow, "used", "Service|Requests|Received|From (UTC)|To (UTC)", services, 0, func(s engagement.RequestSum) []line {
		return row(code(s.Service), prose.Number(s.Requests), humanize.IBytes(uint64(s.Bytes)), minute(s.First), minute(s.Last))
	})
}

func requestsToTargets(sum engagement.RequestSum, header string) line {
	l := text("The record holds ", prose.Count(sum.Requests, "HTTP request"), " to targets")
	if header != "" {
		l = text(l, ", of which ", prose.Number(sum.Identified), " bore the header ", code(header))
	}
	if sum.Unread == 0 {
		return text(l, ".")
	}
	return text(l, ". Of ", prose.Count(sum.Unread, "connection"), ", such as those in TLS, it holds the packets' counts and not all that was asked.")
}
