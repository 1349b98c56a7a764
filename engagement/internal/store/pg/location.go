package pg

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
)

// Location returns the names and addresses at which Postgres is: those in its URL,
// and the one that it gives itself, which differs behind a pooler.
func (db *Pool) Location(ctx context.Context) ([]string, error) {
	var own string
	if err := db.pool.QueryRow(ctx, `SELECT coalesce(host(inet_server_addr()), '')`).Scan(&own); err != nil {
		return nil, fmt.Errorf("ask Postgres for its address: %w", err)
	}
	config := db.pool.Config().ConnConfig
	hosts := []string{own, config.Host}
	for _, fallback := range config.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	return slices.Compact(slices.DeleteFunc(hosts, func(host string) bool { return host == "" || filepath.IsAbs(host) })), nil
}
