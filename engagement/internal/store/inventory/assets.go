package inventory

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/findings"
)

// A Seen is a host, a service or a finding as one source shows it. No two in a
// batch may share a key.
type Seen[T any] struct {
	Key        string    `json:"key"`
	Address    string    `json:"address"`
	Hostname   string    `json:"hostname"`
	OutOfScope bool      `json:"out_of_scope"`
	Run        string    `json:"run"`
	FirstSeen  time.Time `json:"first_seen"`
	LastSeen   time.Time `json:"last_seen"`
	Doc        T         `json:"doc"`
}

const seenColumns = `key, hostname, out_of_scope, run, first_seen, last_seen, doc`

// Join merges two sightings of one record in the order of their scans, whichever was read first.
func Join[T interface{ Merge(T) T }](known, read Seen[T]) Seen[T] {
	earlier, later := known, read
	if read.LastSeen.Before(known.LastSeen) {
		earlier, later = read, known
	}
	if earlier.FirstSeen.Before(later.FirstSeen) {
		later.FirstSeen = earlier.FirstSeen
	}
	later.Doc, later.Address, later.Hostname = earlier.Doc.Merge(later.Doc), read.Address, cmp.Or(later.Hostname, earlier.Hostname)
	later.Run, later.OutOfScope = cmp.Or(known.Run, read.Run), known.OutOfScope && read.OutOfScope
	return later
}

// SeeHosts merges a batch into the known hosts, and returns how many are new.
func (tx Tx) SeeHosts(ctx context.Context, s *Source, batch []Seen[findings.Host]) (int, error) {
	return seeAssets(ctx, tx, "hosts", s, batch)
}

// SeeServices merges a batch into the known services, and returns how many are new.
func (tx Tx) SeeServices(ctx context.Context, s *Source, batch []Seen[findings.Service]) (int, error) {
	return seeAssets(ctx, tx, "services", s, batch)
}

func seeAssets[T interface{ Merge(T) T }](ctx context.Context, tx Tx, table string, s *Source, batch []Seen[T]) (int, error) {
	if len(batch) == 0 {
		return 0, nil
	}
	sighted := make([]Sighted, len(batch))
	for i := range batch {
		batch[i].Run, sighted[i] = s.Run, Sighted{Key: batch[i].Key, Seen: batch[i].LastSeen}
	}
	added, err := mergeAssets(ctx, tx, table, s.EngagementID, batch)
	if err != nil {
		return 0, err
	}
	return added, tx.AddSightings(ctx, s, sighted)
}

func mergeAssets[T interface{ Merge(T) T }](ctx context.Context, tx Tx, table, engagementID string, batch []Seen[T]) (added int, err error) {
	keys, at := make([]string, len(batch)), map[string]*Seen[T]{}
	for i := range batch {
		keys[i], at[batch[i].Key] = batch[i].Key, &batch[i]
	}
	// While a report is read the table outgrows its statistics. LIMIT holds the
	// planner to one look-up a key, where it would scan all that came before.
	known, err := pg.Values[Seen[T]](ctx, tx.conn, `SELECT t.* FROM unnest($2::text[]) k,
		LATERAL (SELECT `+seenColumns+` FROM `+table+` WHERE engagement_id = $1 AND key = k LIMIT 1) t`, pgx.QueryExecModeCacheDescribe, engagementID, keys)
	if err != nil {
		return 0, err
	}
	for _, old := range known {
		*at[old.Key] = Join(old, *at[old.Key])
	}
	return len(batch) - len(known), pg.Exec(ctx, tx.conn, `INSERT INTO `+table+` (engagement_id, address, `+seenColumns+`)
		SELECT $1, nullif(address, '')::inet, `+seenColumns+` FROM jsonb_to_recordset($2)
			AS b (key text, address text, hostname text, out_of_scope boolean, run text, first_seen timestamptz, last_seen timestamptz, doc jsonb)
		ON CONFLICT (engagement_id, key) DO UPDATE SET (hostname, out_of_scope, run, first_seen, last_seen, doc) =
			(excluded.hostname, excluded.out_of_scope, excluded.run, excluded.first_seen, excluded.last_seen, excluded.doc)`, engagementID, batch)
}

// JoinNamedServices merges each service that is known only by name, as web tools
// give it, into the one with that name, that port and an address. Where the name
// has several addresses nobody knows which answered, and it stays apart.
func (tx Tx) JoinNamedServices(ctx context.Context, engagementID string) (joined int, err error) {
	pairs, err := pg.Values[struct{ Named, Addressed, Address string }](ctx, tx.conn, `SELECT min(key) FILTER (WHERE address IS NULL) AS named,
			min(key) FILTER (WHERE address IS NOT NULL) AS addressed, min(host(address)) AS address
		FROM services, LATERAL (SELECT hostname UNION SELECT jsonb_array_elements_text(doc->'names')) t (name)
		WHERE engagement_id = $1 AND hostname <> '' AND EXISTS (SELECT FROM services WHERE engagement_id = $1 AND address IS NULL)
		GROUP BY name, doc->'protocol', doc->'port' HAVING count(*) = 2 AND count(address) = 1`, pgx.QueryExecModeCacheDescribe, engagementID)
	if err != nil {
		return 0, err
	}
	for _, pair := range pairs {
		named, err := pg.One[Seen[findings.Service]](ctx, tx.conn, `DELETE FROM services WHERE engagement_id = $1 AND key = $2 RETURNING `+seenColumns, engagementID, pair.Named)
		if err != nil {
			return 0, err
		}
		named.Key, named.Address = pair.Addressed, pair.Address
		if _, err := mergeAssets(ctx, tx, "services", engagementID, []Seen[findings.Service]{*named}); err != nil {
			return 0, err
		}
		if err := tx.moveSightings(ctx, engagementID, pair.Named, pair.Addressed); err != nil {
			return 0, err
		}
	}
	return len(pairs), nil
}

// A Place narrows a listing to a prefix, if that is valid, and to a name, if there is one.
type Place struct {
	Within netip.Prefix
	Name   string
}

// The conditions of a listing of the engagement $1, at the place $2 and $3, seen by the run $4.
const (
	atPlace   = `engagement_id = $1 AND ($2::inet IS NULL OR address <<= $2) AND ($3 = '' OR hostname = $3 OR doc->'names' ? $3)`
	seenByRun = `$4 = '' OR key IN (SELECT g.key FROM sightings g JOIN sources s ON s.id = g.source WHERE s.run = $4)`
)

type asset[T any] struct {
	engagement.Sighting
	N   int64
	Doc T
}

func listAssets[R pg.Listed[T], T any](ctx context.Context, q Queries, table, engagementID string, f engagement.AssetFilter, p Place) (engagement.Page[T], error) {
	return pg.Page[R](ctx, q.conn, f.Paging, `SELECT n, doc, run, first_seen, last_seen, out_of_scope FROM `+table+` WHERE `+atPlace+` AND (`+seenByRun+`)`,
		engagementID, p.Within, p.Name, f.Run)
}

type host asset[findings.Host]

func (h host) Listing() (int64, engagement.Host) {
	return h.N, engagement.Host{Host: h.Doc, Sighting: h.Sighting}
}

// Hosts lists an engagement's hosts.
func (q Queries) Hosts(ctx context.Context, engagementID string, f engagement.AssetFilter, p Place) (engagement.Page[engagement.Host], error) {
	return listAssets[host](ctx, q, "hosts", engagementID, f, p)
}

type service asset[findings.Service]

func (s service) Listing() (int64, engagement.Service) {
	return s.N, engagement.Service{Service: s.Doc, Sighting: s.Sighting}
}

// Services lists an engagement's services.
func (q Queries) Services(ctx context.Context, engagementID string, f engagement.AssetFilter, p Place) (engagement.Page[engagement.Service], error) {
	return listAssets[service](ctx, q, "services", engagementID, f, p)
}
