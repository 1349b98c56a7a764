package store

import (
	"context"
	"errors"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// Reports are the queries about an engagement's report: its texts, its issued
// versions, and the packets that it cites.
type Reports struct {
	conn         pg.Conn
	engagementID string
}

// ReportsOf returns them for one engagement.
func (q Queries) ReportsOf(engagementID string) Reports { return Reports{q.conn, engagementID} }

// Texts reads the texts, which are empty until somebody writes one.
func (r Reports) Texts(ctx context.Context) (engagement.ReportTexts, error) {
	texts, err := pg.One[engagement.ReportTexts](ctx, r.conn, `SELECT version, summary, method, not_tested FROM report_texts WHERE engagement_id = $1`, r.engagementID)
	if errors.Is(err, pg.ErrNotFound) {
		return engagement.ReportTexts{}, nil
	} else if err != nil {
		return engagement.ReportTexts{}, err
	}
	return *texts, nil
}

// SaveTexts replaces the texts.
func (r Reports) SaveTexts(ctx context.Context, t engagement.ReportTexts) error {
	return pg.Exec(ctx, r.conn, `INSERT INTO report_texts (engagement_id, version, summary, method, not_tested) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (engagement_id) DO UPDATE SET version = $2, summary = $3, method = $4, not_tested = $5`, r.engagementID, t.Version, t.Summary, t.Method, t.NotTested)
}

// Add stores an issued report.
func (r Reports) Add(ctx context.Context, report engagement.IssuedReport) error {
	return pg.Exec(ctx, r.conn, `INSERT INTO reports (engagement_id, version, issued, actor, since, files, findings) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		r.engagementID, report.Version, report.Issued, report.Actor, report.Since, report.Files, report.Findings)
}

// Issued reads the issued reports from version 1 on, with their findings or without.
func (r Reports) Issued(ctx context.Context, withFindings bool) ([]engagement.IssuedReport, error) {
	return pg.Values[engagement.IssuedReport](ctx, r.conn, `SELECT version, issued, actor, since, files, CASE WHEN $2 THEN findings END AS findings
		FROM reports WHERE engagement_id = $1 ORDER BY version`, r.engagementID, withFindings)
}

// Exchanges sums up the packets of those contacts that have any.
func (r Reports) Exchanges(ctx context.Context, contacts []engagement.Contact) (map[engagement.Contact]engagement.Exchange, error) {
	if len(contacts) == 0 {
		return nil, nil
	}
	var (
		runs, addresses, names, protocols []string
		ports                             []int
	)
	for _, c := range contacts {
		runs, addresses, names = append(runs, c.Run), append(addresses, c.Address), append(names, c.Hostname)
		protocols, ports = append(protocols, c.Protocol), append(ports, c.Port)
	}
	sums, err := pg.Values[struct {
		I int
		engagement.Exchange
	}](ctx, r.conn, `WITH asked AS (
			SELECT * FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::integer[]) WITH ORDINALITY AS t (run, address, name, protocol, port, i)
		), sent AS NOT MATERIALIZED (
			SELECT * FROM flows WHERE engagement_id = $1 AND run = ANY($2) AND verdict = 'allowed' AND origin NOT IN ('resolver', 'watch', 'tool', 'service')
		) SELECT i, sum(packets)::bigint AS sent, sum(reply_packets - router_replies)::bigint AS received, min(first) AS first FROM (
			SELECT a.i, a.port AS asked_port, a.protocol AS asked_protocol, f.* FROM asked a JOIN sent f ON f.run = a.run AND f.address = nullif(a.address, '')::inet
			UNION ALL SELECT a.i, a.port, a.protocol, f.* FROM asked a JOIN sent f ON f.run = a.run AND coalesce(nullif(f.server_name, ''), f.name) = nullif(a.name, '')
		) t WHERE asked_port IN (0, port) AND asked_protocol IN ('', protocol) GROUP BY i`, r.engagementID, runs, addresses, names, protocols, ports)
	exchanges := map[engagement.Contact]engagement.Exchange{}
	for _, s := range sums {
		exchanges[contacts[s.I-1]] = s.Exchange
	}
	return exchanges, err
}
