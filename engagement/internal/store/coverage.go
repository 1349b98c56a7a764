package store

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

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
	// A scan tries most hosts alike, and a list of common ports is hundreds of
	// ranges. So each distinct way of being tried is summed up, and sent, once.
	rows, err := values[struct {
		Hosts                     []string
		Protocol                  string
		Answered                  bool
		Tested, CutShort, Blocked pgtype.Multirange[pgtype.Range[int32]]
	}](ctx, q, `WITH batches AS (SELECT first_n, last_n FROM flow_batches WHERE engagement_id = $1 AND NOT folded), `+triedInBatches+`, judged AS (
			SELECT *, verdict = 'allowed' AND NOT runs && ARRAY(SELECT id FROM runs WHERE engagement_id = $1 AND (state <> 'finished' OR conditions && $2)) AS whole FROM (
				SELECT runs, host, protocol, verdict, answered, ports, digest FROM tried WHERE engagement_id = $1
				UNION ALL SELECT *, sha256(multirange_send(ports)) FROM fresh
				UNION ALL SELECT DISTINCT '{}'::text[], name, '', verdict, false, '{}'::int4multirange, ''::bytea FROM queries
					WHERE engagement_id = $1 AND verdict = 'blocked' AND name <> '' AND NOT exclusion AND type <> 'PTR') t
		), alike AS (
			SELECT min(host) AS host, array_agg(host) AS hosts, protocol, answered FROM (
				SELECT host, protocol, bool_or(answered) AS answered, string_agg(digest || (verdict || whole)::bytea, '' ORDER BY digest, verdict, whole) AS way
				FROM judged GROUP BY 1, 2) t GROUP BY protocol, answered, way
		), summed AS (
			SELECT host, protocol,
				coalesce(port_union(ports) FILTER (WHERE whole), '{}') AS tested,
				coalesce(port_union(ports) FILTER (WHERE NOT whole AND verdict <> 'blocked'), '{}') AS disturbed,
				coalesce(port_union(ports) FILTER (WHERE verdict = 'blocked'), '{}') AS blocked
			FROM judged WHERE (host, protocol) IN (SELECT host, protocol FROM alike) GROUP BY 1, 2)
		SELECT hosts, protocol, answered, tested, disturbed - tested AS cut_short, blocked - tested - disturbed AS blocked
		FROM summed JOIN alike USING (host, protocol) ORDER BY array_position('{tcp,udp}', protocol), protocol`, engagementID, disturbing)
	byHost := map[string]coverage.Attempt{}
	for _, row := range rows {
		tested, cutShort, blocked := portRanges(row.Tested).ports(row.Protocol), portRanges(row.CutShort).ports(row.Protocol), portRanges(row.Blocked).ports(row.Protocol)
		for _, host := range row.Hosts {
			a := byHost[host]
			a.Host, a.Answered = host, a.Answered || row.Answered
			a.Tested, a.CutShort, a.Blocked = append(a.Tested, tested...), append(a.CutShort, cutShort...), append(a.Blocked, blocked...)
			byHost[host] = a
		}
	}
	return slices.SortedFunc(maps.Values(byHost), func(a, b coverage.Attempt) int { return strings.Compare(a.Host, b.Host) }), err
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
