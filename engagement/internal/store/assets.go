package store

import (
	"context"
	"net/netip"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/findings"
)

// A Seen is a host, a service or a finding as one source shows it. No two in a
// batch may share a key.
type Seen[T any] struct {
	Key        string `json:"key"`
	Address    string `json:"address"`
	Hostname   string `json:"hostname"`
	OutOfScope bool   `json:"out_of_scope"`
	Doc        T      `json:"doc"`
}

// seenAgain brings up to date the row t that a later sighting meets.
const seenAgain = `hostname = excluded.hostname, last_seen = greatest(t.last_seen, excluded.last_seen),
	run = coalesce(nullif(t.run, ''), excluded.run), out_of_scope = t.out_of_scope AND excluded.out_of_scope`

// SeeHosts merges a batch into the known hosts, and returns how many are new.
func (tx *Tx) SeeHosts(ctx context.Context, s *Source, batch []Seen[findings.Host]) (int, error) {
	return seeAssets(ctx, tx, "hosts", s, batch)
}

// SeeServices merges a batch into the known services, and returns how many are new.
func (tx *Tx) SeeServices(ctx context.Context, s *Source, batch []Seen[findings.Service]) (int, error) {
	return seeAssets(ctx, tx, "services", s, batch)
}

func seeAssets[T interface{ Merge(T) T }](ctx context.Context, tx *Tx, table string, s *Source, batch []Seen[T]) (int, error) {
	if len(batch) == 0 {
		return 0, nil
	}
	keys, at := make([]string, len(batch)), map[string]*Seen[T]{}
	for i := range batch {
		keys[i], at[batch[i].Key] = batch[i].Key, &batch[i]
	}
	// While a report is read the table outgrows its statistics. LIMIT holds the
	// planner to one look-up a key, where it would scan all that came before.
	known, err := values[Seen[T]](ctx, tx.Queries, `SELECT t.* FROM unnest($2::text[]) k,
		LATERAL (SELECT key, hostname, doc FROM `+table+` WHERE engagement_id = $1 AND key = k LIMIT 1) t`, pgx.QueryExecModeCacheDescribe, s.EngagementID, keys)
	if err != nil {
		return 0, err
	}
	for _, old := range known {
		seen := at[old.Key]
		if seen.Doc = old.Doc.Merge(seen.Doc); seen.Hostname == "" {
			seen.Hostname = old.Hostname
		}
	}
	err = tx.exec(ctx, `INSERT INTO `+table+` AS t (engagement_id, key, address, hostname, doc, run, first_seen, last_seen, out_of_scope)
		SELECT $1, key, nullif(address, '')::inet, hostname, doc, $2, $3, $3, out_of_scope
		FROM jsonb_to_recordset($4) AS b (key text, address text, hostname text, out_of_scope boolean, doc jsonb)
		ON CONFLICT (engagement_id, key) DO UPDATE SET doc = excluded.doc, `+seenAgain, s.EngagementID, s.Run, s.Created, batch)
	if err != nil {
		return 0, err
	}
	return len(batch) - len(known), tx.addSightings(ctx, s, keys)
}

// A Place narrows a listing to a prefix, if that is valid, and to a name, if there is one.
type Place struct {
	Within netip.Prefix
	Name   string
}

// The conditions of a listing of the engagement $1, at the place $2 and $3, seen by the run $4.
const (
	atPlace   = `engagement_id = $1 AND ($2::inet IS NULL OR address <<= $2) AND ($3 = '' OR hostname = $3)`
	seenByRun = `$4 = '' OR key IN (SELECT g.key FROM sightings g JOIN sources s ON s.id = g.source WHERE s.run = $4)`
)

type asset[T any] struct {
	engagement.Sighting
	N   int64
	Doc T
}

func listAssets[R listed[T], T any](ctx context.Context, q Queries, table, engagementID string, f engagement.AssetFilter, p Place) (engagement.Page[T], error) {
	return page[R](ctx, q, f.Paging, `SELECT n, doc, run, first_seen, last_seen, out_of_scope FROM `+table+` WHERE `+atPlace+` AND (`+seenByRun+`)`,
		engagementID, p.Within, p.Name, f.Run)
}

type host asset[findings.Host]

func (h host) listing() (int64, engagement.Host) {
	return h.N, engagement.Host{Host: h.Doc, Sighting: h.Sighting}
}

// Hosts lists an engagement's hosts.
func (q Queries) Hosts(ctx context.Context, engagementID string, f engagement.AssetFilter, p Place) (engagement.Page[engagement.Host], error) {
	return listAssets[host](ctx, q, "hosts", engagementID, f, p)
}

type service asset[findings.Service]

func (s service) listing() (int64, engagement.Service) {
	return s.N, engagement.Service{Service: s.Doc, Sighting: s.Sighting}
}

// Services lists an engagement's services.
func (q Queries) Services(ctx context.Context, engagementID string, f engagement.AssetFilter, p Place) (engagement.Page[engagement.Service], error) {
	return listAssets[service](ctx, q, "services", engagementID, f, p)
}
