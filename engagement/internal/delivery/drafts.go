package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"engage/engagement"
	"engage/engagement/internal/monitor"
	"engage/engagement/internal/report"
	"engage/engagement/internal/report/document"
	"engage/engagement/internal/report/docx"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// maxPictureBytes bounds the pictures of one report, as they are in it.
const maxPictureBytes = 100 << 20

// Report returns a draft of an engagement's report, in one of [engagement.ReportFormats].
func (s *Delivery) Report(ctx context.Context, a engagement.Actor, name string, req engagement.ReportRequest) ([]byte, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (out []byte, err error) {
		if req.Format == "" {
			req.Format = map[bool]string{true: "docx", false: "html"}[req.Template != nil]
		}
		if err := checkFormat(req.Format); err != nil {
			return nil, err
		}
		if req.Template != nil && req.Format != "docx" {
			return nil, txn.Invalid("a template is for DOCX; for a PDF in its layout, export the DOCX from a word processor")
		}
		if req.Unmasked {
			if err := s.allowUnmasked(ctx, a, name, "report", req.Format); err != nil {
				return nil, err
			}
		}
		err = txn.InTurn(ctx, rendering, func() error {
			in, err := s.gather(ctx, a, e, req)
			if err != nil {
				return err
			}
			d, _, err := report.Compose(in)
			if err != nil {
				return err
			}
			out, err = write(d, req.Format, req.Template)
			return err
		})
		return out, err
	})
}

// ReportTemplate returns the template that a DOCX has by default, for a team to make its own from.
func (s *Delivery) ReportTemplate() ([]byte, error) { return docx.DefaultTemplate() }

func checkFormat(format string) error {
	if !slices.ContainsFunc(engagement.ReportFormats, func(f engagement.ReportFormat) bool { return f.Name == format }) {
		return txn.Invalid("unknown format %.40q: use pdf, docx, xlsx, html or markdown", format)
	}
	return nil
}

func write(d *document.Document, format string, template []byte) ([]byte, error) {
	if len(template) > engagement.MaxTemplateBytes {
		return nil, engagement.Refuse(engagement.CodeTooLarge, "a template is at most %d MiB", engagement.MaxTemplateBytes>>20)
	}
	file, err := report.Write(d, format, template)
	if wrong, ok := errors.AsType[*docx.TemplateError](err); ok {
		return nil, txn.Invalid("%v", wrong)
	}
	return file, err
}

// gather reads all that a report tells of, as it is at one moment. A request without a format is for them all.
func (s *Delivery) gather(ctx context.Context, a engagement.Actor, e *store.Engagement, req engagement.ReportRequest) (_ *report.Input, err error) {
	if e.State == engagement.Purged {
		return nil, engagement.Refuse(engagement.CodeClosed, "%s is purged, and has nothing left to report", e.Name)
	}
	in := &report.Input{Generated: txn.Now(), Author: a.Name, Key: s.EvidenceKey()}
	if in.MinSeverity, err = results.ParseSeverity(cmp.Or(req.MinSeverity, findings.Info)); err != nil {
		return nil, err
	}
	if in.Issued, err = s.db.ReportsOf(e.ID).Issued(ctx, true); err != nil {
		return nil, err
	}
	if req.Since != 0 {
		if in.Since, err = issuedVersion(in.Issued, e.Name, req.Since); err != nil {
			return nil, err
		}
	}
	if err := s.db.AtOneMoment(ctx, func(ctx context.Context) error { return s.reportInput(ctx, a, e, in) }); err != nil {
		return nil, err
	}
	if req.Format != "markdown" && req.Format != "xlsx" {
		if in.Pictures, err = pictures(ctx, s.db, e, in.Findings); err != nil {
			return nil, err
		}
	}
	if req.Unmasked {
		return in, nil
	}
	return in, maskReport(in)
}

// pictures reads those of the findings that stand.
func pictures(ctx context.Context, db *txn.DB, e *store.Engagement, found []engagement.Finding) (map[string]*document.Picture, error) {
	var (
		mu       sync.Mutex
		size     int
		pictures = map[string]*document.Picture{}
		begun    = map[string]bool{}
	)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2) // a large one takes hundreds of megabytes
	for _, f := range found {
		for _, attached := range f.Attachments {
			if !f.Status.Stands() || !attached.IsPicture() || begun[attached.SHA256] {
				continue
			}
			begun[attached.SHA256] = true
			group.Go(func() error {
				file, err := io.ReadAll(db.OpenAttachment(ctx, e.ID, attached))
				if err != nil {
					return fmt.Errorf("reading the picture %s of %s: %w", attached.ID, f.ID, err)
				}
				picture, err := document.ReadPicture(file)
				if err != nil {
					return txn.Invalid("the picture %q (%s) of %s: %v; detach it, and attach a whole one", attached.Name, attached.ID, f.ID, err)
				}
				mu.Lock()
				defer mu.Unlock()
				if pictures[attached.SHA256], size = picture, size+len(picture.File); size > maxPictureBytes {
					return engagement.Refuse(engagement.CodeTooLarge, "a report's pictures are at most %d MiB in all; attach smaller ones, or raise the least severity", maxPictureBytes>>20)
				}
				return nil
			})
		}
	}
	return pictures, group.Wait()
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
		func() (err error) { in.Health, err = monitor.Read(ctx, s.db, e, ""); return err },
		func() (err error) { in.Findings, err = s.results.AllFindings(ctx, a, e.Name, filter); return err },
		func() (err error) { in.Services, err = s.results.AllServices(ctx, a, e.Name, ""); return err },
		func() (err error) { in.Runs, err = s.allRuns(ctx, a, e.Name); return err },
		func() (err error) { in.Tree, err = s.control.Tree(ctx, a, e.Name); return err },
		func() (err error) { in.Requests, err = s.db.RequestsOf(e.ID).Sums(ctx); return err },
		func() (err error) { in.Texts, err = s.db.ReportsOf(e.ID).Texts(ctx); return err },
		func() (err error) {
			in.Exchanges, err = s.db.ReportsOf(e.ID).Exchanges(ctx, in.Contacts())
			return err
		},
		func() (err error) {
			in.Revisions, err = results.Gather("revisions", engagement.Pages(ctx, s.db.Revisions, e.ID, engagement.Paging{}))
			return err
		},
		func() (err error) {
			in.Sources, err = results.Gather("sources", engagement.Pages(ctx, s.db.Sources, e.ID, engagement.TextFilter{}))
			return err
		},
		func() (err error) {
			in.Approvals, err = results.Gather("approvals", func(p engagement.Paging) (engagement.Page[engagement.Approval], error) {
				return s.db.Approvals(ctx, false, []string{e.ID}, engagement.ApprovalFilter{Paging: p, All: true})
			})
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
