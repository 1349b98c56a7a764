package api

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"engage/engagement"
)

// templateBody holds a template in base64.
const templateBody = engagement.MaxTemplateBytes*4/3 + smallBody

func (r *router) documents() {
	s := r.server
	opened := func(file []byte, err error) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(file)), err }
	download(r, route{pattern: "GET /engagements/{name}/report", id: "get-report", summary: "Download a draft of the report"}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.ReportRequest
		}) (io.ReadCloser, error) {
			return opened(s.Report(ctx, a, in.Name, in.ReportRequest))
		})
	download(r, route{pattern: "POST /engagements/{name}/report", id: "fill-template", summary: "Download a draft of the report, in a Word template of your own", limit: templateBody}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.ReportRequest
			Body struct {
				Template []byte `json:"template" doc:"A Word file of at most 20 MiB."`
			}
		}) (io.ReadCloser, error) {
			in.Template = append([]byte{}, in.Body.Template...) // an empty one is not none
			return opened(s.Report(ctx, a, in.Name, in.ReportRequest))
		})
	download(r, route{pattern: "GET /report-template", id: "get-report-template", summary: "Download the default Word template"}, binaryType,
		func(context.Context, engagement.Actor, *struct{}) (io.ReadCloser, error) {
			return opened(s.ReportTemplate())
		})
	answer(r, route{pattern: "GET /engagements/{name}/report/texts", id: "get-report-texts", summary: "Read the parts of the report that a person writes"}, byName(s.ReportTexts))
	answer(r, route{pattern: "POST /engagements/{name}/report/texts", id: "edit-report", summary: "Change the parts of the report that a person writes"}, byNameWith(s.EditReport))
	answer(r, route{pattern: "POST /engagements/{name}/reports", id: "issue-report", summary: "Freeze the report, and hash it into the log", status: http.StatusCreated, limit: templateBody},
		byNameWith(s.IssueReport))
	answer(r, route{pattern: "GET /engagements/{name}/reports", id: "list-reports", summary: "List the issued reports"}, byName(s.IssuedReports))
	download(r, route{pattern: "GET /engagements/{name}/reports/{version}", id: "get-issued-report", summary: "Download an issued report, unchanged"}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name    string `path:"name" maxLength:"200"`
			Version int    `path:"version" minimum:"1"`
			Format  string `query:"format" enum:"html,markdown,docx,pdf,xlsx" default:"pdf"`
		}) (io.ReadCloser, error) {
			_, body, err := s.IssuedFile(ctx, a, in.Name, in.Version, in.Format)
			return io.NopCloser(body), err
		})
}
