package inventory

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
	"engage/findings"
)

// Retests are the queries about orders to run checks.
type Retests struct{ conn pg.Conn }

// Retests returns them.
func (q Queries) Retests() Retests { return Retests(q) }

// A Retest is a row of retests.
type Retest struct {
	engagement.Retest
	N            int64
	EngagementID string
}

func (r Retest) Listing() (int64, engagement.Retest) { return r.N, r.Retest }

// A Check is a row of checks, with the title and the severity that its finding has now.
type Check struct {
	N            int64
	EngagementID string
	Retest       string
	Finding      string
	Asset        findings.Asset
	Criteria     json.RawMessage
	Run          string
	Verdict      findings.Verdict
	Reason       string

	Title    string
	Severity findings.Severity
	Draft    bool
}

const (
	selectRetests = `SELECT r.*, (SELECT name FROM engagements WHERE id = r.engagement_id) AS engagement FROM retests r `
	selectChecks  = `SELECT c.*, f.title, f.severity, f.draft FROM checks c JOIN findings f ON f.id = c.finding `
)

// Add stores a retest.
func (q Retests) Add(ctx context.Context, r *Retest) error {
	return pg.Exec(ctx, q.conn, `INSERT INTO retests (id, engagement_id, actor, created, dry_run) VALUES ($1, $2, $3, $4, $5)`,
		r.ID, r.EngagementID, r.Actor, r.Created, r.DryRun)
}

// One reads a retest, without its results.
func (q Retests) One(ctx context.Context, id string) (*Retest, error) {
	return pg.One[Retest](ctx, q.conn, selectRetests+`WHERE id = $1`, id)
}

// List lists an engagement's retests, without their results.
func (q Retests) List(ctx context.Context, engagementID string, p engagement.Paging) (engagement.Page[engagement.Retest], error) {
	return pg.Page[Retest](ctx, q.conn, p, selectRetests+`WHERE engagement_id = $1`, engagementID)
}

// AddCheck stores a check.
func (q Retests) AddCheck(ctx context.Context, c *Check) error {
	return pg.Exec(ctx, q.conn, `INSERT INTO checks (engagement_id, retest, finding, asset, criteria, run, verdict, reason) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		c.EngagementID, c.Retest, c.Finding, c.Asset, c.Criteria, c.Run, c.Verdict, c.Reason)
}

// Checks reads a retest's checks: those of one finding, if it is named.
func (q Retests) Checks(ctx context.Context, retest, finding string) ([]*Check, error) {
	return pg.Many[Check](ctx, q.conn, selectChecks+`WHERE retest = $1 AND ($2 = '' OR finding = $2) ORDER BY c.n`, retest, finding)
}

// Due reads the checks that wait for a verdict, and whose VM has nothing more to report.
func (q Retests) Due(ctx context.Context) ([]*Check, error) {
	return pg.Many[Check](ctx, q.conn, selectChecks+`JOIN runs r ON r.id = c.run JOIN vms v ON v.id = r.vm
		WHERE verdict = 'pending' AND r.ended IS NOT NULL AND v.ended IS NOT NULL ORDER BY c.n`)
}

// Settle stores a check's verdict, and reports whether it had none.
func (q Retests) Settle(ctx context.Context, c *Check) (bool, error) {
	settled, err := pg.Column[int64](ctx, q.conn, `UPDATE checks SET verdict = $2, reason = $3 WHERE n = $1 AND verdict = 'pending' RETURNING n`, c.N, c.Verdict, c.Reason)
	return len(settled) > 0, err
}

// Overrule makes all of a finding's checks in a retest unverified.
func (q Retests) Overrule(ctx context.Context, retest, finding, reason string) error {
	return pg.Exec(ctx, q.conn, `UPDATE checks SET verdict = 'unverified', reason = $3 WHERE retest = $1 AND finding = $2`, retest, finding, reason)
}

// Seen notes that a check has found a finding again.
func (q Retests) Seen(ctx context.Context, finding, run string) error {
	return pg.Exec(ctx, q.conn, `UPDATE findings f SET last_seen = greatest(last_seen, r.ended), run = coalesce(nullif(f.run, ''), r.id)
		FROM runs r WHERE f.id = $1 AND r.id = $2`, finding, run)
}

// Reached reports whether a VM's record shows that a service answered it. Over TCP
// that takes a connection: a reset or an ICMP error comes from a host whose service is down.
func (q Retests) Reached(ctx context.Context, engagementID, vm string, at findings.Asset) (bool, error) {
	proxied, err := pg.Scalar[bool](ctx, q.conn, `SELECT EXISTS (SELECT FROM proxy_requests WHERE engagement_id = $1 AND vm = $2 AND verdict = 'allowed'
		AND NOT replayed AND via = '' AND code <> 'no_answer' AND (address = nullif($3, '')::inet OR $4 <> '' AND name = $4) AND $5 IN (0, port))`,
		engagementID, vm, at.Address, at.Hostname, at.Port)
	if err != nil || proxied {
		return proxied, err
	}
	addresses, err := pg.Column[netip.Addr](ctx, q.conn, `SELECT nullif($3, '')::inet WHERE $3 <> ''
		UNION SELECT unnest(answers) FROM queries WHERE engagement_id = $1 AND vm = $2 AND name = $4`, engagementID, vm, at.Address, at.Hostname)
	if err != nil {
		return false, err
	}
	filter, answers := flows.Of(engagementID), map[connection]answer{}
	filter.VM, filter.Verdict, filter.Port = vm, engagement.Allowed, at.Port
	return filter.Any(ctx, q.conn, func(f *engagement.Flow) bool {
		there := slices.Contains(addresses, f.Address) || at.Hostname != "" && f.Name == at.Hostname
		if !there || at.Port != 0 && f.Protocol != at.Protocol || slices.Contains([]string{"resolver", "target", engagement.ToolOrigin}, f.Origin) {
			return false
		}
		c := connection{f.Address, f.Protocol, f.Port, f.GuestPort}
		a := answers[c]
		answers[c] = answer{a.packets + f.ReplyPackets, a.routers + f.RouterReplies, a.bytes + f.ReplyBytes}
		return c.made(answers[c])
	})
}

type connection struct {
	address         netip.Addr
	protocol        string
	port, guestPort int
}

// An answer is all that came back in a connection, of which some packets may be routers' errors.
type answer struct{ packets, routers, bytes int64 }

func (c connection) made(a answer) bool {
	if c.protocol != "tcp" {
		return a.packets > a.routers
	}
	bare := int64(60) // the headers of a reset
	if c.address.Is4() {
		bare = 40
	}
	return a.packets-a.routers > 1 && a.bytes > a.packets*bare
}
