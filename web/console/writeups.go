package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"html/template"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"engage/engagement"
	"engage/findings"
	"engage/findings/library"
	md "engage/internal/markup"
	"engage/internal/prose"
	"engage/internal/safe"
)

// findingForm holds a finding's words, and a few of the largest attachments.
const findingForm = 3*engagement.MaxAttachmentBytes + smallForm

// markdown renders a person's text. Package markup keeps HTML in it as text.
func markdown(text string) template.HTML { return template.HTML(md.HTML(text)) }

// fingerprint lets a form say what a field held when it was drawn, so that only those which its writer changed are saved.
func fingerprint(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// writingView is what the form for a finding shows: its fields, under those of a write-up if one was chosen.
func (r *request) writingView(fields map[string]string) (view, error) {
	if err := r.need(engagement.Agent); err != nil {
		return nil, err
	}
	all, err := r.server.Library(r.ctx, r.actor)
	if err != nil {
		return nil, err
	}
	shown := maps.Collect(maps.All(fields))
	v := view{"Still": true, "Library": all, "Fields": shown, "Severity": "", "Metrics": cvssMetrics}
	if r.flag("writeup") {
		w, err := library.Find(all, r.text("writeup"))
		if err != nil {
			return nil, engagement.Refuse(engagement.CodeNotFound, "%v", err)
		}
		maps.Copy(shown, w.Fields)
		v["Severity"] = string(w.Severity)
	}
	v["Rating"] = rating(shown["cvss"])
	return v, nil
}

func newFindingPage(r *request) (view, error) { return r.writingView(nil) }

func editFindingPage(r *request) (view, error) {
	f, err := r.server.Finding(r.ctx, r.actor, r.id())
	if err != nil {
		return nil, err
	}
	if err := r.enter(f.Engagement); err != nil {
		return nil, err
	}
	v, err := r.writingView(f.Fields)
	if err != nil {
		return nil, err
	}
	was := map[string]string{}
	for _, name := range findings.Fields {
		was[name] = fingerprint(f.Fields[name])
	}
	v["Finding"], v["Was"] = f, was
	return v, nil
}

// lines splits a field at its line ends, and leaves out empty lines.
func (r *request) lines(key string) []string {
	return slices.DeleteFunc(strings.Split(r.text(key), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
}

// edit reads the form for a finding, less the fields that are as they were drawn.
func (r *request) edit() engagement.FindingEdit {
	edit := engagement.FindingEdit{Severity: findings.Severity(r.text("severity")), AddTargets: r.lines("target"), Note: r.text("note")}
	if r.flag("request") {
		edit.Requests = []int64{int64(r.number("request", math.MaxInt))}
	}
	for _, name := range findings.Fields {
		text := r.text(name)
		switch name {
		case "cves", "cwes":
			text = strings.Join(r.words(name), "\n")
		case "references":
			text = strings.Join(strings.Fields(text), "\n")
		}
		if r.Request().Form.Has(name) && fingerprint(text) != r.text("was_"+name) {
			edit.SetField(name, text)
		}
	}
	return edit
}

func addFinding(r *request) (outcome, error) {
	edit := r.edit()
	req, err := edit.Request()
	if err := cmp.Or(r.problem, err); err != nil {
		return outcome{}, err
	}
	req.Citations, req.Requests = r.citations(), edit.Requests
	added, err := r.server.AddFinding(r.ctx, r.actor, r.name(), req)
	if err != nil {
		return outcome{}, err
	}
	return r.saved(added.ID), nil
}

// saved attaches the form's files to a finding whose words are stored. It does not
// fail, or its writer would send the form again and make a second finding.
func (r *request) saved(id string) outcome {
	out := outcome{To: "/findings/" + id}
	if _, refused := r.attachAll(id); refused != nil {
		out.Title, out.Lines, out.Warning = "The finding is saved, but not all of its files", refused, true
	}
	return out
}

// attachAll attaches the form's files, each with its caption. It returns how many, and what is wrong with the others.
func (r *request) attachAll(id string) (attached int, refused []string) {
	files, err := r.uploads("file")
	if err != nil {
		return 0, []string{sentence(brokenForm().Error())}
	}
	captions := slices.Concat(r.Request().Form["caption"], make([]string, len(files)))
	for i, file := range files {
		req := engagement.AttachmentRequest{Name: file.name, Caption: strings.TrimSpace(captions[i])}
		if _, err := r.server.Attach(r.ctx, r.actor, id, req, bytes.NewReader(file.data)); err != nil {
			refusal, _ := r.refusalOf(r, err)
			refused = append(refused, safe.Line(file.name+": "+refusal.Detail))
		}
	}
	return len(files) - len(refused), refused
}

// editFinding saves the form. If that crosses another's edit, the writer is shown
// theirs, and the form moves on to that version, so that a second try is a choice.
func editFinding(r *request) error {
	edit := r.edit()
	edit.RemoveTargets = r.Request().Form["remove"]
	edit.Version = new(r.number("version", 1<<30))
	if r.problem != nil {
		return r.problem
	}
	// Read before the edit, so that the form never moves past what the refusal has quoted.
	seen, err := r.server.Finding(r.ctx, r.actor, r.id())
	if form := r.Request().MultipartForm; err == nil && (form == nil || len(form.File) == 0 || !edit.IsEmpty()) {
		_, err = r.server.EditFinding(r.ctx, r.actor, r.id(), edit)
	}
	if engagement.CodeOf(err) == engagement.CodeConflict && r.scripted() {
		return r.JSON(http.StatusConflict, outcome{
			Title:  safe.Text(sentence(err.Error())) + "\n\nWork that into your own text, and save again. Both stay in the history.",
			Fields: map[string]any{"version": seen.Version},
		})
	}
	if err != nil {
		return err
	}
	return r.tell(r.saved(r.id()))
}

// rating says what a CVSS vector scores, or what is wrong with it.
func rating(text string) string {
	if text == "" {
		return "A vector of CVSS 3.1 or 4.0 sets the score and the severity."
	}
	_, score, err := findings.ParseCVSS(text)
	if err != nil {
		return safe.Line(err.Error())
	}
	return fmt.Sprintf("It scores %.1f, which is %s.", score, findings.Rate(score))
}

// previewFinding renders the form's Markdown as it will be shown, and stores nothing.
func previewFinding(r *request) error {
	if err := r.enterAs(r.name(), engagement.Agent); err != nil {
		return err
	}
	rendered := map[string]string{"cvss": template.HTMLEscapeString(rating(r.text("cvss")))}
	for _, name := range findings.ProseFields {
		var f findings.Finding
		if err := f.SetField(name, r.text(name)); err != nil {
			rendered[name] = template.HTMLEscapeString(sentence(err.Error()))
			continue
		}
		rendered[name] = md.HTML(f.Field(name))
	}
	return r.JSON(http.StatusOK, rendered)
}

// enterAs is for a form that needs a role before it has anything to ask the server.
func (r *request) enterAs(name string, role engagement.Role) error {
	if err := r.enter(name); err != nil {
		return err
	}
	return r.need(role)
}

// mergeTicked merges the findings that are ticked in the list into the first of them.
func mergeTicked(r *request) (outcome, error) {
	if err := r.enterAs(r.name(), engagement.Agent); err != nil {
		return outcome{}, err
	}
	ticked := r.Request().Form["finding"]
	if len(ticked) < 2 {
		return outcome{}, engagement.Refuse(engagement.CodeInvalid, "tick two or more findings; they are merged into the first")
	}
	f, err := r.server.MergeFindings(r.ctx, r.actor, ticked[0], engagement.MergeRequest{Findings: ticked[1:]})
	return outcome{To: "/findings/" + f.ID, Title: "Merged " + prose.Count(len(ticked)-1, "finding") + " into this one"}, err
}

func mergeFindings(r *request) (outcome, error) {
	f, err := r.server.MergeFindings(r.ctx, r.actor, r.id(), engagement.MergeRequest{Findings: r.words("findings")})
	return outcome{Title: "The finding has " + prose.Count(len(f.Places), "place")}, err
}

func splitFinding(r *request) (outcome, error) {
	parted, err := r.server.SplitFinding(r.ctx, r.actor, r.id(), engagement.SplitRequest{Parts: r.Request().Form["part"]})
	if err != nil {
		return outcome{}, err
	}
	return outcome{To: "/findings/" + parted[0].ID, Title: "Split off " + prose.Count(len(parted), "finding")}, nil
}

func attach(r *request) (outcome, error) {
	f, err := r.server.Finding(r.ctx, r.actor, r.id())
	if err == nil {
		err = r.enterAs(f.Engagement, engagement.Agent)
	}
	if err != nil {
		return outcome{}, err
	}
	attached, refused := r.attachAll(f.ID)
	if attached == 0 {
		return outcome{}, engagement.Refuse(engagement.CodeInvalid, "%s", cmp.Or(strings.Join(refused, "\n"), "choose a file, or paste a screenshot"))
	}
	return outcome{Title: "Attached " + prose.Count(attached, "file"), Lines: refused, Warning: refused != nil}, nil
}

func caption(r *request) (outcome, error) {
	_, err := r.server.Caption(r.ctx, r.actor, r.id(), r.text("caption"))
	return outcome{Title: "The caption is saved"}, err
}

func detach(r *request) (outcome, error) {
	a, err := r.server.Detach(r.ctx, r.actor, r.id())
	return outcome{Title: "Erased " + safe.Line(a.Name)}, err
}

// attachmentFile shows a picture, which the server has decoded as one. Any other file is only saved.
func attachmentFile(r *request) error {
	a, body, err := r.server.AttachmentFile(r.ctx, r.actor, r.id())
	if err != nil || !a.IsPicture() {
		return download(func(*request) (string, io.Reader, error) { return a.Name, body, err })(r)
	}
	h := r.Response().Header()
	h.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	h.Set("Content-Length", fmt.Sprint(a.Size))
	return r.Stream(http.StatusOK, a.Type, body)
}

func libraryPage(r *request) (view, error) {
	if err := r.need(engagement.Agent); err != nil {
		return nil, err
	}
	all, err := r.server.Library(r.ctx, r.actor)
	return view{"Library": slices.DeleteFunc(slices.Clone(all), func(w library.Writeup) bool {
		return !strings.Contains(strings.ToLower(w.Name+" "+w.Title()), strings.ToLower(r.text("text")))
	})}, err
}

func applyLibrary(r *request) (outcome, error) {
	changed, err := r.server.ApplyLibrary(r.ctx, r.actor, r.name())
	return outcome{Title: prose.Count(len(changed), "finding") + " changed"}, err
}
