package record

import (
	"context"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/logmatch"
	"engage/engagement/internal/store/flows"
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

// filter chooses the flows of the search's engagements.
func (s Finder) filter() flows.Filter { return flows.Filter{Everywhere: s.All, Engagements: s.IDs} }

// names returns the names of the search's engagements, by their IDs.
func (s Finder) names(ctx context.Context) (map[string]string, error) {
	return pg.Scalar[map[string]string](ctx, s.conn, `SELECT coalesce(jsonb_object_agg(id, name), '{}') FROM engagements WHERE $1 OR id = ANY($2)`, s.All, s.IDs)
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
	var r logmatch.Request
	rows, _ := s.conn.Query(ctx, `SELECT e.name, r.vm, r.run, r.at, r.address, r.port, r.name, CASE WHEN r.count = 1 THEN r.method ELSE '' END, r.path, r.abridged
		FROM engagements e, unnest($3::timestamptz[], $4::timestamptz[]) p (since, until), LATERAL (SELECT * FROM proxy_requests WHERE engagement_id = e.id AND at BETWEEN p.since AND p.until OFFSET 0) r
		WHERE ($1 OR e.id = ANY($2)) AND r.verdict = 'allowed' AND r.address IS NOT NULL AND NOT r.replayed AND ($5::inet[] IS NULL OR r.address <<= ANY($5))`,
		pgx.QueryExecModeCacheDescribe, s.All, s.IDs, since, until, hosts)
	_, err := pgx.ForEachRow(rows, []any{&r.Engagement, &r.VM, &r.Run, &r.At, &r.Address, &r.Port, &r.Name, &r.Method, &r.Path, &r.Abridged}, func() error {
		m.AddRequest(r)
		return nil
	})
	if err != nil {
		return pg.Translate(err)
	}

	names, err := s.names(ctx)
	if err != nil {
		return err
	}
	filter := s.filter()
	filter.Verdict, filter.Within, filter.Periods = engagement.Allowed, hosts, m.Periods()
	return filter.Each(ctx, s.conn, func(f flows.Flow) {
		if f.NATAddress.IsValid() && f.Address.IsValid() {
			m.AddFlow(logmatch.Flow{
				Sender: logmatch.Sender{Engagement: names[f.EngagementID], VM: f.VM, Run: runOrWatch(f.Flow)}, First: f.First, Last: f.Last, Protocol: f.Protocol,
				NATAddress: f.NATAddress, NATPort: f.NATPort, Address: f.Address, Port: f.Port, Talked: talked(f.Flow),
			})
		}
	})
}

// talked reports whether a connection carried more than headers, which packets of 80 bytes can be, as a port scan's are.
func talked(f *engagement.Flow) bool {
	return f.Protocol == "tcp" && !incidental(f) && f.ReplyPackets > 0 && (f.Bytes > 80*f.Packets || f.ReplyBytes > 80*f.ReplyPackets)
}
