package console

import (
	"bytes"
	"cmp"
	"io"

	"engage/engagement"
	"engage/findings"
	"engage/findings/export"
)

func evidencePage(r *request) (view, error) {
	cleanups, err := r.server.Cleanups(r.ctx, r.actor, r.name(), engagement.CleanupFilter{Paging: r.paging()})
	return view{"Key": r.server.EvidenceKey(), "Cleanups": cleanups, "Exports": export.Formats}, err
}

func finishCleanup(r *request) (outcome, error) {
	_, err := r.server.FinishCleanup(r.ctx, r.actor, r.id(), "")
	return outcome{}, err
}

func reportFile(r *request) (string, io.Reader, error) {
	req := engagement.ReportRequest{Format: cmp.Or(r.text("format"), "html"), MinSeverity: findings.Severity(r.text("min_severity"))}
	report, err := r.server.Report(r.ctx, r.actor, r.name(), req)
	if req.Format == "markdown" {
		return r.name() + "-report.md", bytes.NewReader(report), err
	}
	return r.name() + "-report.html", bytes.NewReader(report), err
}

func bundleFile(r *request) (string, io.Reader, error) {
	body, err := r.server.Bundle(r.ctx, r.actor, r.name())
	return r.name() + ".evidence.gz", body, err
}

func exportFile(r *request) (string, io.Reader, error) {
	format, err := export.Lookup(r.text("format"))
	if err != nil {
		return "", nil, engagement.Refuse(engagement.CodeInvalid, "%v", err)
	}
	file, err := r.server.Export(r.ctx, r.actor, r.name(), format.Name, engagement.FindingFilter{})
	if format.OfRuns() {
		return r.name() + "-runs" + format.Extension, bytes.NewReader(file), err
	}
	return r.name() + "-findings" + format.Extension, bytes.NewReader(file), err
}
