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
	"engage/findings/export"
)

// rendering bounds the reports and exports that this process makes at once.
var rendering = make(chan struct{}, 2)

func (s *Delivery) allRuns(ctx context.Context, a engagement.Actor, name string) ([]engagement.Run, error) {
	return results.Gather("runs", func(p engagement.Paging) (engagement.Page[engagement.Run], error) {
		return s.control.Runs(ctx, a, name, engagement.RunFilter{Paging: p})
	})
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
			edited, err := s.db.EditedFindings(ctx, e.ID)
			if err != nil {
				return err
			}
			written, rated := map[string][]string{}, map[string]bool{}
			for _, f := range edited {
				written[f.ID], rated[f.ID] = slices.Sorted(maps.Keys(f.Written)), f.Rated
			}
			records := make([]export.Record, len(found))
			for i, f := range found {
				records[i] = recordOf(f, rewrite)
				records[i].Written, records[i].Rated = written[f.ID], rated[f.ID]
			}
			return writer.Write(&out, records)
		})
		return out.Bytes(), err
	})
}

func recordOf(f engagement.Finding, rewrite func(string) string) export.Record {
	check := fmt.Sprint(f.Recheck)
	mask.Texts(rewrite, &f)
	r := export.Record{
		ID: engagement.FirstID(f.ID), Finding: f.Finding, Status: export.Status(f.Status), OutOfScope: f.OutOfScope, Run: f.Run, FirstSeen: f.FirstSeen, LastSeen: f.LastSeen,
	}
	// A check whose credentials were masked would be turned away, and take that for a fix.
	if check == fmt.Sprint(f.Recheck) {
		r.Recheck = f.Recheck
	}
	if len(f.Places) > 1 {
		r.Places = f.Places
	}
	for _, a := range f.Attachments {
		r.Attachments = append(r.Attachments, export.Attachment{Name: a.Name, Caption: a.Caption, SHA256: a.SHA256})
	}
	return r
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
			Tool: path.Base(r.Argv[0]), UserContext: cmp.Or(r.User, "root"), Command: engagement.CommandLine(r.Argv), Description: cmp.Or(r.Reason, r.Step),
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
