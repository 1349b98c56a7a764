package delivery

import (
	"context"
	"fmt"
	"io"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/report"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// maxIssued bounds an engagement's issued reports.
const maxIssued = 100

// ReportTexts returns the parts of the report that a person writes.
func (s *Delivery) ReportTexts(ctx context.Context, a engagement.Actor, name string) (engagement.ReportTexts, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.ReportTexts, error) { return s.db.ReportsOf(e.ID).Texts(ctx) })
}

// EditReport changes them. The log keeps each text as it was given.
func (s *Delivery) EditReport(ctx context.Context, a engagement.Actor, name string, edit engagement.ReportEdit) (texts engagement.ReportTexts, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return texts, err
	}
	err = s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) (err error) {
		if texts, err = tx.ReportsOf(e.ID).Texts(ctx); err != nil {
			return err
		}
		if edit.Version != nil && *edit.Version != texts.Version {
			return engagement.Refuse(engagement.CodeConflict, "somebody has changed the report's texts since you read them; keep a copy of yours, and read them again")
		}
		changed := txn.Fields{}
		for _, part := range []struct {
			name     string
			from, to *string
		}{{"summary", edit.Summary, &texts.Summary}, {"method", edit.Method, &texts.Method}, {"not_tested", edit.NotTested, &texts.NotTested}} {
			if part.from == nil {
				continue
			}
			if len(*part.from) > engagement.MaxReportTextBytes {
				return engagement.Refuse(engagement.CodeTooLarge, "the text %s is at most %d KiB", part.name, engagement.MaxReportTextBytes>>10)
			}
			text := findings.Clean(*part.from)
			if err := tx.Conceal(ctx, &text); err != nil {
				return err
			}
			if text != *part.to {
				*part.to, changed[part.name] = text, text
			}
		}
		if len(changed) == 0 {
			return nil
		}
		texts.Version++
		if err := tx.ReportsOf(e.ID).SaveTexts(ctx, texts); err != nil {
			return err
		}
		return tx.Record(ctx, "report.edited", e.ID, changed)
	})
	return texts, err
}

// IssueReport freezes the report as it is now, in every format, and hashes the files into the log.
func (s *Delivery) IssueReport(ctx context.Context, a engagement.Actor, name string, req engagement.IssueRequest) (issued engagement.IssuedReport, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return issued, err
	}
	err = txn.InTurn(ctx, rendering, func() error {
		in, err := s.gather(ctx, a, e, engagement.ReportRequest{MinSeverity: req.MinSeverity, Since: req.Since})
		switch {
		case err != nil:
			return err
		case in.Texts.Summary == "":
			return txn.Invalid("the report of %s has no summary yet; edit the report, and write one", name)
		case len(in.Issued) >= maxIssued:
			return engagement.Refuse(engagement.CodeTooLarge, "%s has %d issued reports, which is the limit", name, maxIssued)
		}
		in.Version = len(in.Issued) + 1
		d, listed, err := report.Compose(in)
		if err != nil {
			return err
		}
		files := make([][]byte, len(engagement.ReportFormats))
		for i, format := range engagement.ReportFormats {
			if files[i], err = write(d, format.Name, req.Template); err != nil {
				return err
			}
		}
		issued = engagement.IssuedReport{Version: in.Version, Issued: in.Generated, Actor: a.Name, Since: req.Since, Findings: listed}
		return s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error { return freeze(ctx, tx, &issued, files) })
	})
	return issued, err
}

func freeze(ctx context.Context, tx *txn.Tx, issued *engagement.IssuedReport, files [][]byte) error {
	e := tx.Engagement
	if earlier, err := tx.ReportsOf(e.ID).Issued(ctx, false); err != nil {
		return err
	} else if len(earlier) >= issued.Version {
		return engagement.Refuse(engagement.CodeConflict, "somebody has just issued version %d; look at it before you issue another", issued.Version)
	}
	var attached []ledger.Attachment
	issued.Files = nil
	for i, format := range engagement.ReportFormats {
		blob, err := tx.AddBlob(ctx, e.ID, files[i])
		if err != nil {
			return fmt.Errorf("storing the %s: %w", format.Title, err)
		}
		name := fmt.Sprintf("%s-report-%d%s", e.Name, issued.Version, format.Extension)
		issued.Files = append(issued.Files, engagement.ReportFile{Format: format.Name, Name: name, Size: blob.Size, SHA256: blob.SHA256})
		attached = append(attached, txn.Attach(name, blob))
	}
	if err := tx.ReportsOf(e.ID).Add(ctx, *issued); err != nil {
		return err
	}
	return tx.Record(ctx, "report.issued", e.ID, txn.Fields{"version": issued.Version, "since": issued.Since, "files": issued.Files}, attached...)
}

// IssuedReports lists an engagement's issued reports, the oldest first and without their findings.
func (s *Delivery) IssuedReports(ctx context.Context, a engagement.Actor, name string) (engagement.Page[engagement.IssuedReport], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.Page[engagement.IssuedReport], error) {
		issued, err := s.db.ReportsOf(e.ID).Issued(ctx, false)
		return engagement.Page[engagement.IssuedReport]{Items: issued}, err
	})
}

// IssuedFile opens an issued report in one format, as it was stored.
func (s *Delivery) IssuedFile(ctx context.Context, a engagement.Actor, name string, version int, format string) (file engagement.ReportFile, _ io.Reader, err error) {
	body, err := txn.View(ctx, s.db, a, name, func(e *store.Engagement) (io.Reader, error) {
		all, err := s.db.ReportsOf(e.ID).Issued(ctx, false)
		if err != nil {
			return nil, err
		}
		issued, err := issuedVersion(all, name, version)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(issued.Files, func(f engagement.ReportFile) bool { return f.Format == format })
		if i < 0 {
			return nil, engagement.Refuse(engagement.CodeNotFound, "version %d was not issued as %.40q", version, format)
		}
		file = issued.Files[i]
		return s.db.OpenBlob(ctx, e.ID, "sha256/"+file.SHA256, file.Size), nil
	})
	return file, body, err
}

func issuedVersion(all []engagement.IssuedReport, name string, version int) (*engagement.IssuedReport, error) {
	if version < 1 || version > len(all) {
		return nil, engagement.Refuse(engagement.CodeNotFound, "%s has no issued report of version %d; it has issued %d", name, version, len(all))
	}
	return &all[version-1], nil
}
