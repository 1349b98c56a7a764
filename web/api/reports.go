package api

import (
	"bytes"
	"context"
	"io"

	"github.com/danielgtaylor/huma/v2"

	"engage/engagement"
	"engage/findings/export"
)

func (r *router) reports() {
	s := r.server
	answer(r, route{pattern: "POST /engagements/{name}/retests", id: "retest", summary: "Judge findings by later runs, and mark those that are fixed"},
		func(ctx context.Context, a engagement.Actor, in *namedWith[engagement.RetestRequest]) (engagement.Page[engagement.Retested], error) {
			verdicts, err := s.Retest(ctx, a, in.Name, in.Body)
			return engagement.Page[engagement.Retested]{Items: verdicts}, err
		})
	r.checks()
	answer(r, route{pattern: "GET /comparison", id: "compare", summary: "Compare what two runs or engagements found"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Earlier string `query:"earlier" required:"true" maxLength:"200" doc:"A run's ID or an engagement's name."`
			Later   string `query:"later" required:"true" maxLength:"200" doc:"Likewise."`
		}) (engagement.Comparison, error) {
			return s.Compare(ctx, a, in.Earlier, in.Later)
		})
	answer(r, route{pattern: "GET /engagements/{name}/coverage", id: "get-coverage", summary: "Say what of the scope was tested"}, byName(s.Coverage))
	r.documents()
	download(r, route{pattern: "GET /engagements/{name}/findings/export", id: "export-findings", summary: "Download every finding that a filter lets through, for another tool"}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name     string       `path:"name" maxLength:"200"`
			Format   exportFormat `query:"format" default:"json"`
			Unmasked bool         `query:"unmasked" doc:"Keep cookies, tokens and passwords. It takes the role operator, and is logged."`
			engagement.FindingFilter
		}) (io.ReadCloser, error) {
			write := s.Export
			if in.Unmasked {
				write = s.ExportUnmasked
			}
			file, err := write(ctx, a, in.Name, string(in.Format), in.FindingFilter)
			return io.NopCloser(bytes.NewReader(file)), err
		})
}

// An exportFormat is the name of one of [export.Formats].
type exportFormat string

func (exportFormat) Schema(huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, f := range export.Formats {
		schema.Enum = append(schema.Enum, f.Name)
		schema.Description += f.Name + ": " + f.Purpose + ".\n"
	}
	return schema
}
