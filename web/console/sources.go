package console

import (
	"cmp"
	"fmt"
	"io"

	"engage/engagement"
	"engage/findings/formats"
	"engage/internal/prose"
	"engage/internal/safe"
)

func sourcesPage(r *request) (view, error) {
	sources, err := r.server.Sources(r.ctx, r.actor, r.name(), r.search(r.newest()))
	return view{"Sources": sources, "Formats": formats.Names(), "Limit": int64(engagement.MaxImportBytes)}, err
}

// importScans imports each of the form's files, and says what came of each. One that is refused does not hold up the rest.
func importScans(r *request) (outcome, error) {
	if err := r.enterAs(r.name(), engagement.Operator); err != nil {
		return outcome{}, err
	}
	req := engagement.ImportRequest{Target: r.text("target"), ScannedAt: r.moment("scanned_at")}
	if r.problem != nil {
		return outcome{}, r.problem
	}
	var out outcome
	files, read := 0, 0
	for {
		file, err := r.files.next()
		if file == nil && err == nil {
			break
		}
		files++
		var result engagement.Import
		if req.File = "the rest"; err == nil {
			req.File = file.FileName()
			result, err = r.server.ImportScan(r.ctx, r.actor, r.name(), req, file)
		}
		told, attend := describeImport(result)
		if err != nil {
			refusal, _ := r.refusalOf(r, err)
			told, attend = refusal.Detail, true
		} else {
			read++
		}
		out.Lines, out.Warning = append(out.Lines, safe.Line(req.File+": "+told)), out.Warning || attend
		if file == nil {
			break
		}
	}
	if files == 0 {
		return out, engagement.Refuse(engagement.CodeInvalid, "choose a file to import")
	}
	out.Title = fmt.Sprintf("Read %d of %s", read, prose.Count(files, "file"))
	return out, nil
}

// describeImport also reports whether a person should look into it.
func describeImport(i engagement.Import) (told string, attend bool) {
	if i.Repeated {
		return "it was imported before, and nothing changed.", false
	}
	told = fmt.Sprintf("%s, with %s, %s and %s.", i.Format, prose.Count(i.NewHosts, "new host"), prose.Count(i.NewServices, "new service"), prose.Count(i.NewFindings, "new finding"))
	if i.Reopened > 0 {
		told += " It reopened " + prose.Count(i.Reopened, "finding") + "."
	}
	if i.OutOfScope > 0 {
		told += " Outside the scope: " + prose.Count(i.OutOfScope, "record") + "."
	}
	if len(i.Warnings) > 0 {
		told += " The list has its " + prose.Count(len(i.Warnings), "warning") + "."
	}
	return told, i.Partial || i.Reopened+i.OutOfScope+len(i.Warnings) > 0
}

func sourceFile(r *request) (string, io.Reader, error) {
	body, err := r.server.SourceFile(r.ctx, r.actor, r.id())
	return cmp.Or(r.text("name"), r.id()), body, err
}
