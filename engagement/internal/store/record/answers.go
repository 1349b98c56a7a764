package record

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"engage/engagement"
	"engage/engagement/internal/coverage"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
	"engage/scope"
)

// Answers reads which services answered a run that is over, or its VM at the time if the record names no run.
func (q Queries) Answers(ctx context.Context, engagementID string, r engagement.Run) (_ coverage.Answers, err error) {
	const ofRun = `engagement_id = $1 AND vm = $2 AND (run = $3 OR run = '' AND at BETWEEN $4 AND $5) AND `
	var record coverage.Record
	args := []any{engagementID, r.VM, r.ID, r.Started, r.Ended}
	record.Lookups, err = pg.Values[coverage.Lookup](ctx, q.conn, `SELECT DISTINCT ARRAY[vm] AS senders, name, host(a) AS address
		FROM queries, unnest(answers) a WHERE `+ofRun+queryAnswered, args...)
	if err != nil {
		return nil, fmt.Errorf("read the lookups: %w", err)
	}
	record.Probes, err = requestProbes(ctx, q.conn, `SELECT ARRAY[vm] AS senders, host(address) AS address, name, array_agg(DISTINCT port) AS ports
		FROM proxy_requests WHERE `+ofRun+requestSent+` AND code <> 'no_answer' GROUP BY 1, 2, 3`, args...)
	if err != nil {
		return nil, err
	}
	sent, err := answeredProbes(ctx, q.conn, engagementID, r)
	record.Probes = append(record.Probes, sent...)
	return record.Answers(), err
}

// answeredProbes sums up a run's flows to the ports that answered any of them.
func answeredProbes(ctx context.Context, conn pg.Conn, engagementID string, r engagement.Run) (probes []coverage.Probe, err error) {
	type service struct {
		address              netip.Addr
		protocol, serverName string
	}
	var until time.Time
	if r.Ended != nil {
		until = *r.Ended
	}
	// A connection's name and its answer may be in different flows.
	answering, named := flows.PortsBy[service]{}, flows.PortsBy[service]{}
	err = runFlows(engagementID, r, engagement.Allowed).Each(ctx, conn, func(f flows.Flow) {
		if !probing(f.Flow) || !ofRun(f.Flow, r, until) {
			return
		}
		if answered(f.Flow) {
			answering.At(service{f.Address, f.Protocol, ""}).Add(f.Port)
		}
		if f.ServerName != "" {
			named.At(service{f.Address, f.Protocol, f.ServerName}).Add(f.Port)
		}
	})
	add := func(s service, ports scope.Ports) {
		probes = append(probes, coverage.Probe{Senders: []string{r.VM}, Address: s.address.String(), ServerName: s.serverName, Ports: portsOf(s.protocol, ports)})
	}
	for s, ports := range answering {
		add(s, ports.Of(scope.TCP))
	}
	for s, ports := range named {
		if open := answering[service{s.address, s.protocol, ""}]; open != nil {
			add(s, ports.Of(scope.TCP).Within(open.Of(scope.TCP)))
		}
	}
	return probes, err
}
