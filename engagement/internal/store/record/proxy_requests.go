package record

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// AddProxyRequests appends the proxy's requests of a VM's latest batch.
func (tx Tx) AddProxyRequests(ctx context.Context, at Batch, requests []engagement.Request) error {
	return appendRows(ctx, tx, at, "proxy_requests", requests, []string{
		"run", "at", "name", "port", "tls", "method", "path", "abridged", "address", "status",
		"tool_source", "replayed", "secrets", "verdict", "code", "line", "reason", "revision", "count",
	}, func(row []any, r *engagement.Request) []any {
		return append(row, &r.Run, &r.At, &r.Name, &r.Port, &r.TLS, &r.Method, &r.Path, &r.Abridged, &r.Address, &r.Status,
			&r.ToolSource, &r.Replayed, &r.Secrets, &r.Verdict, &r.Code, &r.Line, &r.Reason, &r.Revision, &r.Count)
	})
}

type proxyRequest struct {
	engagement.Request
	evidenceRow
}

func (r proxyRequest) Listing() (int64, engagement.Request) { return r.N, r.Request }

// ProxyRequests lists what an engagement's guests asked of the proxy.
func (q Queries) ProxyRequests(ctx context.Context, engagementID string, p engagement.Paging) (engagement.Page[engagement.Request], error) {
	return pg.Page[proxyRequest](ctx, q.conn, p, `SELECT * FROM proxy_requests WHERE engagement_id = $1`, engagementID)
}
