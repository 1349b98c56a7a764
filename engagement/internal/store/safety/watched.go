package safety

import (
	"context"
	"net/netip"
	"time"

	"engage/engagement"
	"engage/engagement/health"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/wire"
)

// A Watched is a row of watched.
type Watched struct {
	wire.Watched
	Serial int64
}

// WatchedServices reads an engagement's watched services, by address and port.
func (q Queries) WatchedServices(ctx context.Context, engagementID string) ([]Watched, error) {
	return pg.Values[Watched](ctx, q.conn, `SELECT * FROM watched WHERE engagement_id = $1 ORDER BY address, port`, engagementID)
}

// WatchedAt reads the watched services of some addresses.
func (q Queries) WatchedAt(ctx context.Context, engagementID string, addrs []netip.Addr) ([]*Watched, error) {
	return pg.Many[Watched](ctx, q.conn, `SELECT * FROM watched WHERE engagement_id = $1 AND address = ANY($2)`, engagementID, addrs)
}

// WatchedSince reads those whose serial is above the given one, in its order.
func (q Queries) WatchedSince(ctx context.Context, engagementID string, serial int64, limit int) ([]Watched, error) {
	return pg.Values[Watched](ctx, q.conn, `SELECT * FROM watched WHERE engagement_id = $1 AND serial > $2 ORDER BY serial LIMIT $3`, engagementID, serial, limit)
}

// SaveWatched stores a service, but for its baseline if it has one.
func (tx Tx) SaveWatched(ctx context.Context, engagementID string, w *Watched) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO watched (engagement_id, address, port, name, found, serial, reopened, armed, baseline, last, tested, aliases)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT (engagement_id, address, port)
		DO UPDATE SET name = $4, aliases = $12, found = $5, serial = $6, reopened = $7, armed = $8, last = $10, tested = greatest(watched.tested, $11)`,
		engagementID, w.Address, w.Port, w.Name, w.Found, w.Serial, w.Reopened, w.Armed, w.Baseline, w.Last, w.Tested, w.Aliases)
}

// NoteTested keeps, for the watched among some addresses, when a test last sent to each.
func (tx Tx) NoteTested(ctx context.Context, engagementID string, last map[netip.Addr]time.Time) error {
	addrs, times := make([]netip.Addr, 0, len(last)), make([]time.Time, 0, len(last))
	for addr, at := range last {
		addrs, times = append(addrs, addr), append(times, at)
	}
	return pg.Exec(ctx, tx.conn, `UPDATE watched w SET tested = greatest(tested, t.at) FROM unnest($2::inet[], $3::timestamptz[]) t (address, at)
		WHERE engagement_id = $1 AND w.address = t.address`, engagementID, addrs, times)
}

// Shutdowns reads each time that a host of an engagement was shut, the oldest first.
func (q Queries) Shutdowns(ctx context.Context, engagementID string) ([]health.Shutdown, error) {
	return pg.Values[health.Shutdown](ctx, q.conn, `SELECT * FROM shutdowns WHERE engagement_id = $1 ORDER BY n`, engagementID)
}

// ShutHosts reads the shutdowns that still hold.
func (q Queries) ShutHosts(ctx context.Context, engagementID string) ([]health.Shutdown, error) {
	return pg.Values[health.Shutdown](ctx, q.conn, `SELECT * FROM shutdowns WHERE engagement_id = $1 AND opened IS NULL ORDER BY n`, engagementID)
}

// AddShutdown stores that a host is shut, with the IDs of all the runs that were going on.
func (tx Tx) AddShutdown(ctx context.Context, engagementID string, s health.Shutdown, runs []string) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO shutdowns (engagement_id, address, port, name, fault, since, at, running, runs) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		engagementID, s.Address, s.Port, s.Name, s.Fault, s.Since, s.At, s.Running, runs)
}

// EndShutdown stores that a host is open again.
func (tx Tx) EndShutdown(ctx context.Context, engagementID string, s health.Shutdown) error {
	return pg.Exec(ctx, tx.conn, `UPDATE shutdowns SET opened = $3, opened_by = $4, note = $5 WHERE engagement_id = $1 AND address = $2 AND opened IS NULL`,
		engagementID, s.Address, s.Opened, s.OpenedBy, s.Note)
}

// An Ongoing is a run that was going on at some time.
type Ongoing struct {
	ID, Actor string
	Argv      []string
	// Sent says that its VM sent to the host in question meanwhile.
	Sent bool
}

// RunsSince reads the runs that were going on at some time since the given one:
// first those whose VM sent to the address, and then the latest.
func (q Queries) RunsSince(ctx context.Context, engagementID string, since time.Time, to netip.Addr) ([]Ongoing, error) {
	var vms, runs []string
	filter, seen := flows.Of(engagementID), map[[2]string]bool{}
	filter.Verdict, filter.Within, filter.Since = engagement.Allowed, flows.Only(to), since.Add(-10*time.Second)
	err := filter.Each(ctx, q.conn, func(f flows.Flow) {
		if sender := [2]string{f.VM, f.Run}; f.Origin != engagement.WatchOrigin && !seen[sender] {
			seen[sender], vms, runs = true, append(vms, f.VM), append(runs, f.Run)
		}
	})
	if err != nil {
		return nil, err
	}
	return pg.Values[Ongoing](ctx, q.conn, `SELECT id, actor, argv, EXISTS (SELECT FROM unnest($3::text[], $4::text[]) s (vm, run) WHERE s.vm = r.vm AND s.run IN ('', r.id)) AS sent
		FROM runs r WHERE engagement_id = $1 AND nonce <> '' AND coalesce(ended, 'infinity') >= $2 ORDER BY sent DESC, n DESC`, engagementID, since, vms, runs)
}
