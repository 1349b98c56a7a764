package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
	"engage/internal/times"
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
	// A contact is looked for by its address, and by its name.
	type place struct {
		run, name string
		address   netip.Addr
	}
	asked, runs := map[place][]engagement.Contact{}, map[string]bool{}
	for _, c := range contacts {
		places := []place{}
		if address, err := netip.ParseAddr(c.Address); err == nil {
			places = append(places, place{run: c.Run, address: address})
		}
		if runs[c.Run] = true; c.Hostname != "" {
			places = append(places, place{run: c.Run, name: c.Hostname})
		}
		for _, p := range places {
			if !slices.Contains(asked[p], c) {
				asked[p] = append(asked[p], c)
			}
		}
	}
	filter, exchanges := flows.Of(r.engagementID), map[engagement.Contact]engagement.Exchange{}
	filter.Verdict, filter.Runs = engagement.Allowed, slices.Collect(maps.Keys(runs))
	count := func(c engagement.Contact, f *engagement.Flow) {
		if (c.Port == 0 || c.Port == f.Port) && (c.Protocol == "" || c.Protocol == f.Protocol) {
			e := exchanges[c]
			exchanges[c] = engagement.Exchange{
				Sent: e.Sent + f.Packets, Received: e.Received + f.ReplyPackets - f.RouterReplies, First: times.Earlier(cmp.Or(e.First, f.First), f.First),
			}
		}
	}
	err := filter.Each(ctx, r.conn, func(f flows.Flow) {
		if !flows.ToTarget(f.Flow) {
			return
		}
		byAddress := asked[place{run: f.Run, address: f.Address}]
		for _, c := range byAddress {
			count(c, f.Flow)
		}
		for _, c := range asked[place{run: f.Run, name: cmp.Or(f.ServerName, f.Name)}] {
			if !slices.Contains(byAddress, c) {
				count(c, f.Flow)
			}
		}
	})
	return exchanges, err
}
