package console

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"

	"engage/engagement"
	"engage/findings"
)

const templateForm = engagement.MaxTemplateBytes + smallForm

func reportsPage(r *request) (view, error) {
	texts, err := r.server.ReportTexts(r.ctx, r.actor, r.name())
	if err != nil {
		return nil, err
	}
	issued, err := r.server.IssuedReports(r.ctx, r.actor, r.name())
	return view{"Texts": texts, "Issued": issued.Items, "Formats": engagement.ReportFormats}, err
}

func editReport(r *request) (outcome, error) {
	edit := engagement.ReportEdit{
		Version: new(r.number("version", math.MaxInt32)), Summary: new(r.FormValue("summary")), Method: new(r.FormValue("method")), NotTested: new(r.FormValue("not_tested")),
	}
	if r.problem != nil {
		return outcome{}, r.problem
	}
	_, err := r.server.EditReport(r.ctx, r.actor, r.name(), edit)
	if r.flag("preview") {
		return outcome{To: pathOf(r.name()) + "/reports/preview"}, err
	}
	return outcome{To: pathOf(r.name()) + "/reports", Title: "Saved"}, err
}

// previewPage is the one page that holds a frame.
func previewPage(r *request) (view, error) {
	r.Response().Header().Set("Content-Security-Policy", contentPolicy+"; frame-src 'self'")
	issued, err := r.server.IssuedReports(r.ctx, r.actor, r.name())
	return view{"Still": true, "Issued": issued.Items}, err
}

// previewPolicy gives the draft an origin of its own and no scripts, and lets it load nothing.
// The report's own policy narrows its styles to one hash.
const previewPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox; frame-ancestors 'self'"

// previewDocument is the draft as the client would see it in a browser.
func previewDocument(r *request) error {
	options, err := r.reportOptions()
	var report []byte
	if err == nil {
		report, err = r.server.Report(r.ctx, r.actor, r.name(), engagement.ReportRequest{Format: "html", MinSeverity: options.MinSeverity, Since: options.Since})
	}
	r.Response().Header().Set("Content-Security-Policy", previewPolicy)
	if err != nil {
		refusal, status := r.refusalOf(r, err)
		return r.String(status, sentence(refusal.Detail))
	}
	return r.HTMLBlob(http.StatusOK, report)
}

func (r *request) reportOptions() (req engagement.IssueRequest, err error) {
	req.MinSeverity, req.Since = findings.Severity(r.text("min_severity")), r.number("since", math.MaxInt32)
	req.Template, err = r.upload()
	return req, cmp.Or(err, r.problem)
}

func issueReport(r *request) (outcome, error) {
	req, err := r.reportOptions()
	if err != nil {
		return outcome{}, err
	}
	issued, err := r.server.IssueReport(r.ctx, r.actor, r.name(), req)
	return outcome{To: pathOf(r.name()) + "/reports", Title: fmt.Sprint("Issued version ", issued.Version)}, err
}

// filledTemplate is draftFile for the form on which a report is prepared.
func filledTemplate(r *request) (string, io.Reader, error) {
	if err := r.enterAs(r.name(), engagement.Operator); err != nil {
		return "", nil, err
	}
	return draftFile(r)
}

func draftFile(r *request) (string, io.Reader, error) {
	options, err := r.reportOptions()
	if err != nil {
		return "", nil, err
	}
	req := engagement.ReportRequest{Format: cmp.Or(r.text("format"), "html"), MinSeverity: options.MinSeverity, Since: options.Since}
	if req.Format == "docx" {
		req.Template = options.Template
	}
	report, err := r.server.Report(r.ctx, r.actor, r.name(), req)
	name := r.name() + "-report"
	for _, f := range engagement.ReportFormats {
		if f.Name == req.Format {
			name += f.Extension
		}
	}
	return name, bytes.NewReader(report), err
}

func issuedFile(r *request) (string, io.Reader, error) {
	file, body, err := r.server.IssuedFile(r.ctx, r.actor, r.name(), r.number("version", math.MaxInt32), r.text("format"))
	return file.Name, body, err
}

func templateFile(r *request) (string, io.Reader, error) {
	template, err := r.server.ReportTemplate()
	return "default-template.docx", bytes.NewReader(template), err
}
