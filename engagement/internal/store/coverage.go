package store

import (
	"context"
	"net/netip"

	"github.com/jackc/pgx/v5/pgtype"

	"engage/engagement"
	"engage/engagement/internal/coverage"
	"engage/scope"
)

type portRanges pgtype.Multirange[pgtype.Range[int32]]

func (r portRanges) ports(protocol string) (ports scope.Ports) {
	for _, span := range r {
		ports = append(ports, scope.PortRange{Proto: scope.Proto(protocol), From: uint16(span.Lower), To: uint16(span.Upper - 1)})
	}
	return ports
}

// Attempts sums up, for each address and name, what an engagement's guests
// tried. A run counts as disturbed unless it finished with none of the given
// conditions; a flow of no one run, if a run in its VM was disturbed at the time.
func (q Queries) Attempts(ctx context.Context, engagementID string, disturbing []engagement.Condition) ([]coverage.Attempt, error) {
	rows, err := values[struct {
		Host, Protocol            string
		Answered                  bool
		Tested, CutShort, Blocked pgtype.Multirange[pgtype.Range[int32]]
	}](ctx, q, `WITH batches AS (SELECT first_n, last_n FROM flow_batches WHERE engagement_id = $1 AND NOT folded), `+triedInBatches+`, judged AS (
			SELECT *, verdict = 'allowed' AND NOT runs && ARRAY(SELECT id FROM runs WHERE engagement_id = $1 AND (state <> 'finished' OR conditions && $2)) AS whole FROM (
				SELECT runs, host, protocol, verdict, answered, ports FROM tried WHERE engagement_id = $1
				UNION ALL TABLE fresh
				UNION ALL SELECT DISTINCT '{}'::text[], name, '', verdict, false, '{}'::int4multirange FROM queries
					WHERE engagement_id = $1 AND verdict = 'blocked' AND name <> '' AND NOT exclusion AND type <> 'PTR') t
		), summed AS (
			SELECT host, protocol, bool_or(answered) AS answered,
				coalesce(range_agg(ports) FILTER (WHERE whole), '{}') AS tested,
				coalesce(range_agg(ports) FILTER (WHERE NOT whole AND verdict <> 'blocked'), '{}') AS disturbed,
				coalesce(range_agg(ports) FILTER (WHERE verdict = 'blocked'), '{}') AS blocked
			FROM judged GROUP BY 1, 2)
		SELECT host, protocol, answered, tested, disturbed - tested AS cut_short, blocked - tested - disturbed AS blocked
		FROM summed ORDER BY host, array_position('{tcp,udp}', protocol), protocol`, engagementID, disturbing)
	var attempts []coverage.Attempt
	for _, row := range rows {
		if len(attempts) == 0 || attempts[len(attempts)-1].Host != row.Host {
			attempts = append(attempts, coverage.Attempt{Host: row.Host})
		}
		if a := &attempts[len(attempts)-1]; row.Protocol != "" {
			a.Answered = a.Answered || row.Answered
			a.Tested = append(a.Tested, portRanges(row.Tested).ports(row.Protocol)...)
			a.CutShort = append(a.CutShort, portRanges(row.CutShort).ports(row.Protocol)...)
			a.Blocked = append(a.Blocked, portRanges(row.Blocked).ports(row.Protocol)...)
		}
	}
	return attempts, err
}

// Ends are the addresses between which a run's packets went.
type Ends struct {
	Run string
	// From is as the targets saw it. To holds the lowest twenty of Targets.
	From, To []netip.Addr
	Targets  int
}

// Ends reads, for each run that reached anything, from where and to where.
func (q Queries) Ends(ctx context.Context, engagementID string) ([]Ends, error) {
	return values[Ends](ctx, q, `SELECT run, (array_agg(DISTINCT nat_address) FILTER (WHERE nat_address IS NOT NULL))[:20] AS "from",
			(array_agg(DISTINCT address))[:20] AS "to", count(DISTINCT address) AS targets
		FROM (SELECT DISTINCT run, nat_address, address FROM flows
			WHERE engagement_id = $1 AND verdict = 'allowed' AND origin NOT IN ('resolver', 'tool') AND address IS NOT NULL) t GROUP BY run`, engagementID)
}
