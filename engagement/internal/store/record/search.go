package record

import (
	"context"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/logmatch"
	"engage/engagement/internal/store/pg"
)

// A Search looks for flows in all engagements, or else in those with the given IDs.
type Search struct {
	All          bool
	IDs          []string
	Since, Until time.Time
	// Within and Port may be those of either end. Port 0 is any.
	Within netip.Prefix
	Port   int
}

// A Finder reads what a search finds.
type Finder struct {
	conn pg.Conn
	Search
}

// Find returns the Finder of a search.
func (q Queries) Find(s Search) Finder { return Finder{q.conn, s} }

// Matches sums up the flows by run and fate, with the best first: what left, then what
// was more than a lookup or a health probe, then the nearest to the middle of the period. Each has its best flow's ends.
func (s Finder) Matches(ctx context.Context, limit int) ([]engagement.Match, error) {
	const (
		inBatch     = `engagement_id = b.engagement_id AND n BETWEEN b.first_n AND b.last_n`
		sumsSuffice = `(b.summed AND $6::integer = 0 AND b.during <@ tstzrange($3, $4, '[]'))`
	)
	// An array of numbers ranks a flow, and ends with its n. A sum does not say whether it is of lookups, so each batch's best is read.
	return pg.Values[engagement.Match](ctx, s.conn, `WITH found AS (
			SELECT b.engagement_id, b.vm, f.run, f.verdict, min(f.first) AS first, max(f.last) AS last, sum(f.flows)::bigint AS flows, sum(f.packets)::bigint AS packets,
				min(ARRAY[(SELECT (origin IN ('resolver', 'watch'))::integer FROM flows WHERE engagement_id = b.engagement_id AND n = f.best[3]),
					extract(epoch FROM greatest(f.first - $8, $8 - f.last, '0'))::bigint, f.best[3]]) AS best
			FROM flow_batches b, LATERAL (
				SELECT run, verdict, min(ARRAY[lookup, -packets, n]) AS best, min(first) AS first, max(last) AS last, sum(flows) AS flows, sum(packets) AS packets FROM (
					SELECT n, run, verdict, address, nat_address, first, last, flows, packets, 0 AS lookup FROM flow_sums
						WHERE `+sumsSuffice+` AND `+inBatch+`
					UNION ALL SELECT n, CASE origin WHEN 'watch' THEN origin ELSE run END, verdict, address, nat_address, first, last, 1, packets + reply_packets, (origin = 'resolver')::integer FROM flows
						WHERE NOT `+sumsSuffice+` AND `+inBatch+` AND last >= $3 AND first <= $4 AND ($6 = 0 OR port = $6 OR nat_port = $6)) t
				WHERE address <<= $5 OR nat_address <<= $5 GROUP BY 1, 2) f
			WHERE ($1 OR b.engagement_id = ANY($2)) AND b.during && tstzrange($3, $4, '[]') AND $5::inet >>= ANY(b.addresses) AND ($6 = 0 OR $6 = ANY(b.ports))
			GROUP BY 1, 2, 3, 4),
		ranked AS (SELECT *, row_number() OVER (ORDER BY verdict <> 'allowed', best[1], best[2], packets DESC, first) AS rank FROM found)
		SELECT e.name AS engagement, m.vm, f.run, f.origin, r.argv, f.actor, m.verdict, m.first, m.last, m.flows, m.packets, f.protocol, f.address, f.port, f.nat_address, f.nat_port
		FROM ranked m JOIN engagements e ON e.id = m.engagement_id LEFT JOIN runs r ON r.id = m.run AND r.vm = m.vm,
			LATERAL (SELECT * FROM flows WHERE engagement_id = m.engagement_id AND n = m.best[3] OFFSET 0) f
		WHERE m.rank <= $7 ORDER BY m.rank`,
		pgx.QueryExecModeCacheDescribe, s.All, s.IDs, s.Since, s.Until, s.Within, s.Port, limit, s.Since.Add(s.Until.Sub(s.Since)/2))
}

// Addresses returns those that a name led to: for lookups in the week up to the
// period's end, and for requests within it. Those of the latest come first.
func (s Finder) Addresses(ctx context.Context, name string, limit int) ([]netip.Addr, error) {
	return pg.Column[netip.Addr](ctx, s.conn, `SELECT address FROM engagements e, LATERAL (
			SELECT unnest(answers || withheld) AS address, at FROM queries WHERE engagement_id = e.id AND name = $5 AND at BETWEEN $3::timestamptz - interval '7 days' AND $4
			UNION ALL SELECT address, at FROM proxy_requests WHERE engagement_id = e.id AND name = $5 AND at BETWEEN $3 AND $4 AND address IS NOT NULL) t
		WHERE $1 OR e.id = ANY($2) GROUP BY 1 ORDER BY max(at) DESC, 1 LIMIT $6`, s.All, s.IDs, s.Since, s.Until, name, limit)
}

// Replay gives a matcher the requests of its periods, and then the flows, that left for any of the hosts. None is all.
func (s Finder) Replay(ctx context.Context, m *logmatch.Matcher, hosts []netip.Prefix) error {
	var since, until []time.Time
	for _, p := range m.Periods() {
		since, until = append(since, p.Since), append(until, p.Until)
	}
	const periods = `unnest($3::timestamptz[], $4::timestamptz[]) p (since, until)`
	args := []any{pgx.QueryExecModeCacheDescribe, s.All, s.IDs, since, until, hosts}

	var r logmatch.Request
	rows, _ := s.conn.Query(ctx, `SELECT e.name, r.vm, r.run, r.at, r.address, r.port, r.name, CASE WHEN r.count = 1 THEN r.method ELSE '' END, r.path, r.abridged
		FROM engagements e, `+periods+`, LATERAL (SELECT * FROM proxy_requests WHERE engagement_id = e.id AND at BETWEEN p.since AND p.until OFFSET 0) r
		WHERE ($1 OR e.id = ANY($2)) AND r.verdict = 'allowed' AND r.address IS NOT NULL AND NOT r.replayed AND ($5::inet[] IS NULL OR r.address <<= ANY($5))`, args...)
	_, err := pgx.ForEachRow(rows, []any{&r.Engagement, &r.VM, &r.Run, &r.At, &r.Address, &r.Port, &r.Name, &r.Method, &r.Path, &r.Abridged}, func() error {
		m.AddRequest(r)
		return nil
	})
	if err != nil {
		return pg.Translate(err)
	}

	// Packets of 80 bytes can be all headers, as a port scan's are. Health probes have their origin for a run, to keep them apart.
	var f logmatch.Flow
	rows, _ = s.conn.Query(ctx, `SELECT e.name, b.vm, CASE f.origin WHEN 'watch' THEN f.origin ELSE f.run END, f.first, f.last, f.protocol, f.nat_address, f.nat_port, f.address, f.port,
			f.protocol = 'tcp' AND f.origin NOT IN ('resolver', 'watch') AND f.reply_packets > 0 AND (f.bytes > 80 * f.packets OR f.reply_bytes > 80 * f.reply_packets)
		FROM flow_batches b JOIN engagements e ON e.id = b.engagement_id,
			LATERAL (SELECT * FROM flows WHERE engagement_id = b.engagement_id AND n BETWEEN b.first_n AND b.last_n OFFSET 0) f
		WHERE (b.engagement_id, b.last_n) IN (SELECT engagement_id, last_n FROM `+periods+` JOIN flow_batches ON during && tstzrange(p.since, p.until, '[]'))
			AND ($1 OR e.id = ANY($2)) AND f.verdict = 'allowed' AND f.nat_address IS NOT NULL AND f.address IS NOT NULL AND ($5::inet[] IS NULL OR f.address <<= ANY($5))`, args...)
	_, err = pgx.ForEachRow(rows, []any{&f.Engagement, &f.VM, &f.Run, &f.First, &f.Last, &f.Protocol, &f.NATAddress, &f.NATPort, &f.Address, &f.Port, &f.Talked}, func() error {
		m.AddFlow(f)
		return nil
	})
	return pg.Translate(err)
}
