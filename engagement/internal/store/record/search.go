package record

import (
	"context"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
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

// Matches sums up the flows that a search finds, by run and fate.
func (q Queries) Matches(ctx context.Context, s Search, limit int) ([]engagement.Match, error) {
	const (
		inBatch     = `engagement_id = b.engagement_id AND n BETWEEN b.first_n AND b.last_n`
		sumsSuffice = `(b.summed AND $6::integer = 0 AND b.during <@ tstzrange($3, $4, '[]'))`
	)
	return pg.Values[engagement.Match](ctx, q.conn, `WITH found AS (
			SELECT b.engagement_id, b.vm, f.run, f.verdict, min(f.n) AS n, min(f.first) AS first, max(f.last) AS last, sum(f.flows)::bigint AS flows, sum(f.packets)::bigint AS packets
			FROM flow_batches b, LATERAL (
				SELECT run, verdict, min(n) AS n, min(first) AS first, max(last) AS last, sum(flows) AS flows, sum(packets) AS packets FROM (
					SELECT n, run, verdict, address, nat_address, first, last, flows, packets FROM flow_sums
						WHERE `+sumsSuffice+` AND `+inBatch+`
					UNION ALL SELECT n, run, verdict, address, nat_address, first, last, 1, packets + reply_packets FROM flows
						WHERE NOT `+sumsSuffice+` AND `+inBatch+` AND last >= $3 AND first <= $4 AND ($6 = 0 OR port = $6 OR nat_port = $6)) t
				WHERE address <<= $5 OR nat_address <<= $5 GROUP BY 1, 2) f
			WHERE ($1 OR b.engagement_id = ANY($2)) AND b.during && tstzrange($3, $4, '[]') AND $5::inet >>= ANY(b.addresses) AND ($6 = 0 OR $6 = ANY(b.ports))
			GROUP BY 1, 2, 3, 4 ORDER BY f.verdict <> 'allowed', first LIMIT $7)
		SELECT e.name AS engagement, m.vm, m.run, r.argv, f.actor, m.verdict, m.first, m.last, m.flows, m.packets, f.protocol, f.address, f.port, f.nat_address, f.nat_port
		FROM found m JOIN engagements e ON e.id = m.engagement_id LEFT JOIN runs r ON r.id = m.run AND r.vm = m.vm,
			LATERAL (SELECT * FROM flows WHERE engagement_id = m.engagement_id AND n = m.n OFFSET 0) f
		ORDER BY m.verdict <> 'allowed', m.first`,
		pgx.QueryExecModeCacheDescribe, s.All, s.IDs, s.Since, s.Until, s.Within, s.Port, limit)
}
