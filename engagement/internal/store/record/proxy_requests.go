package record

import (
	"context"
	"errors"
	"net/netip"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// AddProxyRequests appends the requests of a VM's latest batch.
func (tx Tx) AddProxyRequests(ctx context.Context, at Batch, requests []engagement.Request) error {
	return appendRows(ctx, tx, at, "proxy_requests", requests, []string{
		"run", "at", "name", "port", "tls", "method", "path", "abridged", "address", "status",
		"tool_source", "replayed", "secrets", "verdict", "code", "line", "reason", "revision", "count",
		"via", "service", "identified", "size", "micros", "unfinished", "sent", "answer",
	}, func(row []any, r *engagement.Request) []any {
		return append(row, &r.Run, &r.At, &r.Name, &r.Port, &r.TLS, &r.Method, &r.Path, &r.Abridged, &r.Address, &r.Status,
			&r.ToolSource, &r.Replayed, &r.Secrets, &r.Verdict, &r.Code, &r.Line, &r.Reason, &r.Revision, &r.Count,
			&r.Via, &r.Service, &r.Identified, &r.Size, &r.Micros, &r.Unfinished, &r.Sent, &r.Answer)
	})
}

type proxyRequest struct {
	engagement.Request
	evidenceRow
}

func (r proxyRequest) Listing() (int64, engagement.Request) {
	r.ID = r.N
	return r.N, r.Request
}

// Requests reads one engagement's.
type Requests struct {
	conn         pg.Conn
	engagementID string
}

// RequestsOf returns the reader of an engagement's requests.
func (q Queries) RequestsOf(engagementID string) Requests { return Requests{q.conn, engagementID} }

// Search lists requests, without their contents. The filter's
// host is within, if that is valid, and its statuses are those given, unless nil.
func (r Requests) Search(ctx context.Context, f engagement.RequestFilter, within netip.Prefix, statuses []int) (engagement.Page[engagement.Request], error) {
	page, err := pg.Page[proxyRequest](ctx, r.conn, f.Paging, `SELECT * FROM proxy_requests WHERE engagement_id = $1
			AND ($2 = '' OR name = $2 OR address <<= $3::inet) AND ($4 = 0 OR port = $4) AND ($5 = '' OR method = $5) AND ($6 = '' OR strpos(path, $6) > 0)
			AND ($7::integer[] IS NULL OR status = ANY($7)) AND (NOT $8 OR code = '`+engagement.NotRead+`') AND (NOT $9 OR service)
			AND ($10 = '' OR vm = $10) AND ($11 = '' OR run = $11) AND ($12::timestamptz IS NULL OR at >= $12) AND ($13::timestamptz IS NULL OR at <= $13)`,
		r.engagementID, f.Host, within, f.Port, f.Method, f.Path, statuses, f.Unread, f.Service, f.VM, f.Run, orNull(f.Since), orNull(f.Until))
	for i := range page.Items {
		page.Items[i].Sent, page.Items[i].Answer = "", ""
	}
	return page, err
}

// One reads a request, with its contents.
func (r Requests) One(ctx context.Context, id int64) (engagement.Request, error) {
	row, err := pg.One[proxyRequest](ctx, r.conn, `SELECT * FROM proxy_requests WHERE engagement_id = $1 AND n = $2`, r.engagementID, id)
	if errors.Is(err, pg.ErrNotFound) {
		return engagement.Request{}, engagement.Refuse(engagement.CodeNotFound, "the engagement has no request %d", id)
	} else if err != nil {
		return engagement.Request{}, err
	}
	_, request := row.Listing()
	return request, nil
}

// Sums adds up the requests that were sent: those to all targets together, and those to each service.
func (r Requests) Sums(ctx context.Context) ([]engagement.RequestSum, error) {
	return pg.Values[engagement.RequestSum](ctx, r.conn, `SELECT CASE WHEN service THEN name ELSE '' END AS service, min(at) AS first, max(at) AS last,
			count(*) FILTER (WHERE method <> '') AS requests, count(*) FILTER (WHERE identified) AS identified,
			coalesce(sum(count) FILTER (WHERE method = '' AND code = '`+engagement.NotRead+`'), 0)::bigint AS unread, sum(size)::bigint AS bytes
		FROM proxy_requests WHERE engagement_id = $1 AND verdict = 'allowed' AND NOT replayed AND NOT tool_source AND address IS NOT NULL
		GROUP BY 1 ORDER BY 1`, r.engagementID)
}
