package delivery

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/mask"
	"engage/engagement/internal/report"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/txn"
	"engage/findings"
	"engage/findings/export"
)

// rendering bounds the reports and exports that this process makes at once.
var rendering = make(chan struct{}, 2)

func (s *Delivery) allRuns(ctx context.Context, a engagement.Actor, name string) ([]engagement.Run, error) {
	return results.Gather("runs", func(p engagement.Paging) (engagement.Page[engagement.Run], error) {
		return s.control.Runs(ctx, a, name, engagement.RunFilter{Paging: p})
	})
}

// Report returns an engagement's report for its client: one self-contained HTML file, or Markdown.
func (s *Delivery) Report(ctx context.Context, a engagement.Actor, name string, req engagement.ReportRequest) ([]byte, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (_ []byte, err error) {
		write, ok := map[string]func(*report.Input) ([]byte, error){"html": report.HTML, "markdown": report.Markdown}[cmp.Or(req.Format, "html")]
		switch {
		case !ok:
			return nil, txn.Invalid("unknown format %.40q: use html or markdown", req.Format)
		case e.State == engagement.Purged:
			return nil, engagement.Refuse(engagement.CodeClosed, "%s is purged, and has nothing left to report", name)
		}
		in := &report.Input{Generated: txn.Now(), Author: a.Name, Key: s.EvidenceKey()}
		if in.MinSeverity, err = results.ParseSeverity(cmp.Or(req.MinSeverity, findings.Info)); err != nil {
			return nil, err
		}
		if req.Unmasked {
			if err := s.allowUnmasked(ctx, a, name, "report", cmp.Or(req.Format, "html")); err != nil {
				return nil, err
			}
		}
		var out []byte
		err = txn.InTurn(ctx, rendering, func() (err error) {
			if err := s.db.AtOneMoment(ctx, func(ctx context.Context) error { return s.reportInput(ctx, a, e, in) }); err != nil {
				return err
			}
			if !req.Unmasked {
				if err := maskReport(in); err != nil {
					return err
				}
			}
			out, err = write(in)
			return err
		})
		return out, err
	})
}

func (s *Delivery) reportInput(ctx context.Context, a engagement.Actor, e *store.Engagement, in *report.Input) error {
	filter := engagement.FindingFilter{BySeverity: true, Severity: []string{"info", "low", "medium", "high", "critical"}[in.MinSeverity.Rank():]}
	for _, read := range []func() error{
		func() (err error) { in.Status, err = s.Status(ctx, a, e.Name); return err },
		func() (err error) { in.Checkpoint, err = s.Checkpoint(ctx, a, e.Name); return err },
		func() (err error) {
			in.Scope, err = s.db.ScopeAt(ctx, s.db.Queries, e.ID, in.Status.Revision)
			return err
		},
		func() (err error) { in.Coverage, err = s.results.Coverage(ctx, a, e.Name); return err },
		func() (err error) { in.Findings, err = s.results.AllFindings(ctx, a, e.Name, filter); return err },
		func() (err error) { in.Services, err = s.results.AllServices(ctx, a, e.Name, ""); return err },
		func() (err error) { in.Runs, err = s.allRuns(ctx, a, e.Name); return err },
		func() (err error) { in.Tree, err = s.control.Tree(ctx, a, e.Name); return err },
		func() (err error) { in.Notes, err = s.db.LastNotes(ctx, e.ID); return err },
		func() (err error) {
			in.Revisions, err = results.Gather("revisions", engagement.Pages(ctx, s.db.Revisions, e.ID, engagement.Paging{}))
			return err
		},
		func() (err error) {
			in.Sources, err = results.Gather("sources", engagement.Pages(ctx, s.db.Sources, e.ID, engagement.Paging{}))
			return err
		},
		func() (err error) {
			in.Cleanups, err = results.Gather("clean-ups", engagement.Pages(ctx, s.db.Cleanups, e.ID, engagement.CleanupFilter{}))
			return err
		},
	} {
		if err := read(); err != nil {
			return err
		}
	}
	ends, err := s.db.Ends(ctx, e.ID)
	for _, end := range ends {
		in.SentFrom = append(in.SentFrom, end.From...)
	}
	slices.SortFunc(in.SentFrom, netip.Addr.Compare)
	in.SentFrom = slices.Compact(in.SentFrom)
	return err
}

// Export returns the findings that a filter lets through, the most severe
// first, or else the runs, in one of [export.Formats]. Credentials are masked.
func (s *Delivery) Export(ctx context.Context, a engagement.Actor, name, format string, f engagement.FindingFilter) ([]byte, error) {
	return s.export(ctx, a, name, format, f, mask.Credentials)
}

// ExportUnmasked is Export with the credentials, for an operator and on the record.
func (s *Delivery) ExportUnmasked(ctx context.Context, a engagement.Actor, name, format string, f engagement.FindingFilter) ([]byte, error) {
	file, err := s.export(ctx, a, name, format, f, func(text string) string { return text })
	if err != nil {
		return nil, err
	}
	if err := s.allowUnmasked(ctx, a, name, "export", format); err != nil {
		return nil, err
	}
	return file, nil
}

func (s *Delivery) export(ctx context.Context, a engagement.Actor, name, format string, f engagement.FindingFilter, rewrite func(string) string) ([]byte, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) ([]byte, error) {
		writer, err := export.Lookup(format)
		if err != nil {
			return nil, txn.Invalid("%v", err)
		}
		var out bytes.Buffer
		err = txn.InTurn(ctx, rendering, func() error {
			if writer.OfRuns() {
				if len(f.Severity)+len(f.Status) > 0 || f.Host+f.Text+f.Run != "" {
					return txn.Invalid("an oplog lists every run, and takes no filter")
				}
				operations, err := s.operations(ctx, a, e, rewrite)
				if err != nil {
					return err
				}
				return export.Oplog(&out, operations)
			}
			f.BySeverity = true
			found, err := s.results.AllFindings(ctx, a, name, f)
			if err != nil {
				return err
			}
			mask.Texts(rewrite, &found)
			records := make([]export.Record, len(found))
			for i, f := range found {
				records[i] = export.Record{
					ID: f.ID, Finding: f.Finding, Status: export.Status(f.Status), OutOfScope: f.OutOfScope, Run: f.Run, FirstSeen: f.FirstSeen, LastSeen: f.LastSeen,
				}
			}
			return writer.Write(&out, records)
		})
		return out.Bytes(), err
	})
}

func (s *Delivery) operations(ctx context.Context, a engagement.Actor, e *store.Engagement, rewrite func(string) string) (operations []export.Operation, err error) {
	runs, err := s.allRuns(ctx, a, e.Name)
	if err != nil {
		return nil, err
	}
	mask.Texts(rewrite, &runs)
	ends, err := s.db.Ends(ctx, e.ID)
	endsOf := map[string]record.Ends{}
	for _, end := range ends {
		endsOf[end.Run] = end
	}
	addresses := func(list []netip.Addr) string { return strings.Trim(fmt.Sprint(list), "[]") }
	for _, r := range runs {
		if r.Started == nil {
			continue
		}
		end := endsOf[r.ID]
		op := export.Operation{
			ID: r.ID, Start: *r.Started, End: *cmp.Or(r.Ended, r.Started), Source: cmp.Or(addresses(end.From), r.VM), Destination: addresses(end.To),
			Tool: path.Base(r.Argv[0]), UserContext: "root", Command: engagement.CommandLine(r.Argv), Description: cmp.Or(r.Reason, r.Step),
			Comments: report.Outcome(r), Operator: r.Actor,
		}
		if more := end.Targets - len(end.To); more > 0 {
			op.Destination += fmt.Sprintf(" and %d more", more)
		}
		for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
			op.Tags = append(op.Tags, key+":"+r.Labels[key])
		}
		operations = append(operations, op)
	}
	return operations, err
}
