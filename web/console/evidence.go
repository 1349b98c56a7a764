package console

import (
	"bytes"
	"io"

	"engage/engagement"
	"engage/findings/export"
)

func evidencePage(r *request) (view, error) {
	cleanups, err := r.server.Cleanups(r.ctx, r.actor, r.name(), engagement.CleanupFilter{Paging: r.paging()})
	return view{"Key": r.server.EvidenceKey(), "Cleanups": cleanups, "Exports": export.Formats, "Formats": engagement.ReportFormats}, err
}

func finishCleanup(r *request) (outcome, error) {
	_, err := r.server.FinishCleanup(r.ctx, r.actor, r.id(), "")
	return outcome{}, err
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
	name := r.name() + "-findings"
	if format.OfRuns() {
		name = r.name() + "-runs"
	}
	if "."+format.Name != format.Extension {
		name += "-" + format.Name
	}
	return name + format.Extension, bytes.NewReader(file), err
}
