package record

import (
	"context"
	"net/netip"

	"engage/engagement/internal/store/pg"
)

// ShutAddresses returns, by name, what the guards have found for the names that
// they shut: all that a living VM's guard has found, and the latest answers.
func (q Queries) ShutAddresses(ctx context.Context, engagementID string) (map[string][]netip.Addr, error) {
	rows, err := pg.Values[struct {
		Name    string
		Address netip.Addr
	}](ctx, q.conn, `SELECT DISTINCT name, unnest(answers) AS address FROM (
			SELECT name, answers, vm, n = max(n) OVER (PARTITION BY name, type) AS latest FROM queries
			WHERE engagement_id = $1 AND exclusion AND answers IS NOT NULL) t
		WHERE latest OR vm IN (SELECT id FROM vms WHERE engagement_id = $1 AND ended IS NULL)`, engagementID)
	found := map[string][]netip.Addr{}
	for _, row := range rows {
		found[row.Name] = append(found[row.Name], row.Address)
	}
	return found, err
}

// LastAddresses returns those to which a name last led, whether or not the guest was told them.
func (q Queries) LastAddresses(ctx context.Context, engagementID, name string) ([]netip.Addr, error) {
	return pg.Column[netip.Addr](ctx, q.conn, `SELECT unnest(found) FROM (
		SELECT DISTINCT ON (type) answers || withheld AS found FROM queries
		WHERE engagement_id = $1 AND name = $2 AND type IN ('A', 'AAAA') AND cardinality(answers || withheld) > 0 ORDER BY type, n DESC) t`, engagementID, name)
}
