package record

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"engage/engagement"
	"engage/engagement/internal/coverage"
	"engage/engagement/internal/store/pg"
	"engage/scope"
)

type portRanges = pgtype.Multirange[pgtype.Range[int32]]

func portsOf(protocol string, ranges portRanges) (ports scope.Ports) {
	if protocol == string(scope.ICMP) && len(ranges) > 0 {
		return scope.Ports{{Proto: scope.ICMP, To: math.MaxUint16}}
	}
	for _, span := range ranges {
		ports = append(ports, scope.PortRange{Proto: scope.Proto(protocol), From: uint16(span.Lower), To: uint16(span.Upper - 1)})
	}
	return ports
}

// sendersOf is the SQL for the senders, as the table tried has them, of a query or a request f.
const sendersOf = `CASE WHEN f.run <> '' THEN ARRAY[f.run] ELSE coalesce((SELECT array_agg(id ORDER BY id) FROM runs r
	WHERE r.vm = f.vm AND f.at BETWEEN r.started AND coalesce(r.ended, 'infinity')), ARRAY[f.vm]) END`

// allTried defines all_tried: folded and fresh flows, and whether each row counts as
// tested. $1 is the engagement, $2 the fresh tries, and $3 the conditions that disturb a run.
var allTried = `WITH ` + freshRows + `,
	disturbed AS (SELECT ARRAY(SELECT id FROM runs WHERE engagement_id = $1 AND (state <> 'finished' OR exit_code IS DISTINCT FROM 0 OR conditions && $3)) AS runs),
	all_tried AS (SELECT *, fate = 'left' AND NOT senders && (TABLE disturbed) AND NOT ` + metFailure("t.host") + ` AS tested FROM (
		SELECT senders, host, server_name, protocol, fate, answered, ports, digest FROM tried WHERE engagement_id = $1
		UNION ALL SELECT *, sha256(multirange_send(ports)) FROM fresh) t) `

// metFailure is the SQL for whether one of the senders of t was going on as a host
// failed. What it sent there may have reached nothing that could answer.
func metFailure(host string) string {
	return `(` + host + ` IN (SELECT host(address) FROM shutdowns WHERE engagement_id = $1)
		AND EXISTS (SELECT FROM shutdowns s WHERE s.engagement_id = $1 AND host(s.address) = ` + host + ` AND s.runs && t.senders))`
}

// Conditions on a query, and on a request to the proxy.
const (
	queryAnswered = `verdict = 'allowed' AND NOT exclusion AND answers IS NOT NULL`
	requestSent   = `verdict = 'allowed' AND NOT replayed AND NOT tool_source AND NOT service AND via = '' AND address IS NOT NULL`
)

// Testing reads what an engagement's guests tried. A run counts as disturbed
// unless its command succeeded, with none of the given conditions; a flow of no
// one run, if a run in its VM was disturbed at the time.
func (q Queries) Testing(ctx context.Context, engagementID string, disturbing []engagement.Condition) (r coverage.Record, err error) {
	// The fresh batches are read first. One that is folded meanwhile is then read twice, which changes nothing.
	batches, err := pg.Column[int64](ctx, q.conn, `SELECT last_n FROM unfolded WHERE engagement_id = $1`, engagementID)
	if err != nil {
		return r, err
	}
	tries, err := triesIn(ctx, q.conn, engagementID, batches)
	if err != nil {
		return r, fmt.Errorf("read the latest flows: %w", err)
	}
	fresh, err := json.Marshal(tries)
	if err != nil {
		return r, err
	}
	if r.Attempts, err = q.addressAttempts(ctx, engagementID, fresh, disturbing); err != nil {
		return r, fmt.Errorf("sum up the addresses that were tried: %w", err)
	}
	refused, err := q.refusedNames(ctx, engagementID)
	if err != nil {
		return r, fmt.Errorf("read the names that were refused: %w", err)
	}
	r.Attempts = append(r.Attempts, refused...)
	r.Lookups, err = pg.Values[coverage.Lookup](ctx, q.conn, `SELECT DISTINCT `+sendersOf+` AS senders, name, host(a) AS address
		FROM queries f, unnest(answers) a WHERE engagement_id = $1 AND `+queryAnswered, engagementID)
	if err != nil {
		return r, fmt.Errorf("read the lookups: %w", err)
	}
	r.Probes, err = q.probes(ctx, allTried+`SELECT senders, host AS address, server_name, protocol, fate = 'left' AS "left", tested, answered, ports
			FROM all_tried WHERE fate <> 'blocked' AND (server_name NOT IN ('', host)
				OR host IN (SELECT host(a) FROM queries, unnest(answers) a WHERE engagement_id = $1 AND `+queryAnswered+`))
		UNION ALL SELECT senders, host(address), name, 'tcp', true, NOT senders && (TABLE disturbed) AND NOT `+metFailure("host(t.address)")+`, bool_or(code <> 'no_answer'), range_agg(int4range(port, port + 1))
			FROM (SELECT DISTINCT `+sendersOf+` AS senders, address, name, code, port FROM proxy_requests f WHERE engagement_id = $1 AND `+requestSent+`) t
			GROUP BY senders, address, name`, engagementID, fresh, disturbing)
	return r, err
}

func (q Queries) addressAttempts(ctx context.Context, engagementID string, fresh json.RawMessage, disturbing []engagement.Condition) ([]coverage.Attempt, error) {
	// A scan tries most hosts alike, and a list of common ports is hundreds of
	// ranges. So each distinct way of being tried is summed up, and sent, once.
	// range_agg sorts those ranges once, where port_union would for every run.
	rows, err := pg.Values[struct {
		Hosts                     []string
		Protocol                  string
		Answered                  bool
		Tested, CutShort, Blocked portRanges
	}](ctx, q.conn, allTried+`, alike AS (
			SELECT min(host) AS host, array_agg(host) AS hosts, protocol, answered FROM (
				SELECT host, protocol, bool_or(answered) AS answered, string_agg(digest || (fate || tested)::bytea, '' ORDER BY digest, fate, tested) AS way
				FROM all_tried GROUP BY 1, 2) t GROUP BY protocol, answered, way
		), summed AS (
			SELECT host, protocol, coalesce(range_agg(span) FILTER (WHERE tested), '{}') AS tested,
				coalesce(range_agg(span) FILTER (WHERE fate <> 'blocked'), '{}') AS allowed, coalesce(range_agg(span) FILTER (WHERE fate = 'blocked'), '{}') AS blocked
			FROM all_tried LEFT JOIN LATERAL unnest(ports) AS spans (span) ON true WHERE (host, protocol) IN (SELECT host, protocol FROM alike) GROUP BY 1, 2)
		SELECT hosts, protocol, answered, tested, allowed - tested AS cut_short, blocked - allowed AS blocked
		FROM summed JOIN alike USING (host, protocol) ORDER BY array_position('{tcp,udp,icmp}', protocol), protocol`, engagementID, fresh, disturbing)
	byHost := map[string]coverage.Attempt{}
	for _, row := range rows {
		tested, cutShort, blocked := portsOf(row.Protocol, row.Tested), portsOf(row.Protocol, row.CutShort), portsOf(row.Protocol, row.Blocked)
		for _, host := range row.Hosts {
			a := byHost[host]
			a.Host, a.Answered = host, a.Answered || row.Answered
			a.Tested, a.CutShort, a.Blocked = append(a.Tested, tested...), append(a.CutShort, cutShort...), append(a.Blocked, blocked...)
			byHost[host] = a
		}
	}
	return slices.Collect(maps.Values(byHost)), err
}

func (q Queries) refusedNames(ctx context.Context, engagementID string) (refused []coverage.Attempt, err error) {
	rows, err := pg.Values[struct {
		Name  string
		Ports portRanges
	}](ctx, q.conn, `SELECT name, coalesce(range_agg(int4range(port, port + 1)) FILTER (WHERE port > 0), '{}') AS ports FROM (
			SELECT name, 0 AS port FROM queries WHERE engagement_id = $1 AND `+queryBlocked+` AND type <> 'PTR'
			UNION SELECT name, port FROM proxy_requests WHERE engagement_id = $1 AND verdict = 'blocked') t WHERE name <> '' GROUP BY 1`, engagementID)
	for _, row := range rows {
		if _, err := netip.ParseAddr(row.Name); err != nil { // a guest can ask for a name that looks like an address
			refused = append(refused, coverage.Attempt{Host: row.Name, Blocked: portsOf("tcp", row.Ports)})
		}
	}
	return refused, err
}

func (q Queries) probes(ctx context.Context, sql string, args ...any) ([]coverage.Probe, error) {
	rows, err := pg.Values[struct {
		Senders                       []string
		Address, ServerName, Protocol string
		Left, Tested, Answered        bool
		Ports                         portRanges
	}](ctx, q.conn, sql, args...)
	if err != nil {
		return nil, fmt.Errorf("read the probes: %w", err)
	}
	probes := make([]coverage.Probe, len(rows))
	for i, r := range rows {
		probes[i] = coverage.Probe{
			Senders: r.Senders, Address: r.Address, ServerName: r.ServerName, Ports: portsOf(r.Protocol, r.Ports), Left: r.Left, Tested: r.Tested, Answered: r.Answered,
		}
	}
	return probes, nil
}
