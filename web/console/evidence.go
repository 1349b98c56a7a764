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

func purgePage(r *request) (view, error) { return view{}, r.need(engagement.Admin) }

func purge(r *request) (outcome, error) {
	if err := r.enterAs(r.name(), engagement.Admin); err != nil {
		return outcome{}, err
	}
	if r.text("confirm") != r.status.Name {
		return outcome{}, engagement.Refuse(engagement.CodeInvalid, "that is not the name %s, and nothing was erased", r.status.Name)
	}
	purged, err := r.server.Purge(r.ctx, r.actor, r.name(), r.text("reason"))
	out := outcome{To: pathOf(r.name()) + "/purge", Title: r.status.Name + " is purged"}
	for _, worker := range purged.Unreached {
		out.Lines, out.Warning = append(out.Lines, "Worker "+worker+" did not answer. It erases what it holds when it next reports."), true
	}
	return out, err
}
