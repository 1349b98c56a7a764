package server

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/gzip"

	"engage/engagement"
	"engage/engagement/evidence"
	"engage/findings"
	"engage/findings/library"
)

var (
	anAgent = engagement.Actor{ID: "a", Name: "agent", Role: engagement.Agent}
	aViewer = engagement.Actor{ID: "v", Name: "client", Role: engagement.Viewer}
)

const criticalVector = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"

func screenshot(width int) []byte {
	var b bytes.Buffer
	if err := png.Encode(&b, image.NewGray(image.Rect(0, 0, width, 30))); err != nil {
		panic(err)
	}
	return b.Bytes()
}

// A desk is one engagement in which findings are written.
type desk struct {
	stage
	name string
}

func (d desk) write(title string, targets ...string) string {
	return must(d.AddFinding(d.t.Context(), owner, d.name, engagement.FindingRequest{Title: title, Severity: findings.Low, Targets: targets})).ID
}

func (d desk) edit(id string, edit engagement.FindingEdit) engagement.FindingDetail {
	return must(d.EditFinding(d.t.Context(), owner, id, edit))
}

func (d desk) read(id string) engagement.FindingDetail {
	return must(d.Finding(d.t.Context(), owner, id))
}

func (d desk) ids(f engagement.FindingFilter) (ids []string) {
	for _, found := range d.found(d.name, f) {
		ids = append(ids, found.ID)
	}
	return ids
}

// scan imports one result, and returns the ID of the finding that shows it.
func (d desk) scan(check, severity, address string) string {
	d.importText(d.name, nucleiLine(check, severity, address))
	return d.ids(engagement.FindingFilter{Text: "\n" + check + "\n", Host: address})[0]
}

func (d desk) attach(a engagement.Actor, id, name string, data []byte) (engagement.Attachment, error) {
	return d.Attach(d.t.Context(), a, id, engagement.AttachmentRequest{Name: name, Caption: "The " + name}, bytes.NewReader(data))
}

func (d desk) refused(err error, code engagement.Code, words string) {
	d.t.Helper()
	if engagement.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		d.t.Errorf("got %v, want a refusal as %s with %q", err, code, words)
	}
}

// handedOver returns all that a client can get, by its name. The bundle must verify.
func (d desk) handedOver() map[string]string {
	ctx, got := d.t.Context(), map[string]string{}
	for _, format := range []string{"html", "markdown"} {
		got[format] = string(must(d.Report(ctx, owner, d.name, engagement.ReportRequest{Format: format, Unmasked: true})))
	}
	for _, format := range []string{"json", "csv", "sarif", "defectdojo"} {
		got[format] = string(must(d.Export(ctx, owner, d.name, format, engagement.FindingFilter{})))
	}
	var details []engagement.FindingDetail
	for _, f := range must(d.Findings(ctx, aViewer, d.name, engagement.FindingFilter{})).Items {
		details = append(details, must(d.Finding(ctx, aViewer, f.ID)))
	}
	got["viewer"] = string(must(json.Marshal(details)))
	got["log"] = string(must(json.Marshal(must(d.Events(ctx, aViewer, d.name, engagement.EventFilter{}, 0)))))
	bundle := must(io.ReadAll(must(d.Bundle(ctx, aViewer, d.name))))
	if report, err := evidence.Verify(bytes.NewReader(bundle), evidence.Options{}); err != nil || len(report.Verdict.Gaps) > 0 {
		d.t.Errorf("the bundle shows %+v, %v", report, err)
	}
	got["bundle"] = string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(bundle))))))
	return got
}

func TestWriteups(t *testing.T) {
	shared := newStage(t)
	for name, test := range map[string]func(desk){
		"edits": desk.editsOutliveScans, "notes": desk.notesStayInside, "drafts": desk.draftsWaitForAPerson, "crossing": desk.twoWritersLoseNothing,
		"attachments": desk.attachments, "places": desk.places, "merges": desk.mergeAndSplit, "retests": desk.retestsJudgeEveryPlace, "library": desk.library,
	} {
		t.Run(name, func(t *testing.T) {
			d := desk{stage{shared.Server, t}, name}
			d.begin(name, "")
			test(d)
		})
	}
}

func (d desk) editsOutliveScans() {
	id := d.scan("a", "low", "203.0.113.1")
	want := map[string]string{"cvss": criticalVector, "cves": "CVE-2099-0001", "cwes": "CWE-79", "references": "https://example.com/why"}
	var edit engagement.FindingEdit
	for _, name := range findings.Fields {
		if want[name] == "" {
			want[name] = "Our own " + name
		}
		edit.SetField(name, want[name])
	}
	d.edit(id, edit)
	d.scan("a", "medium", "203.0.113.1")
	f := d.read(id)
	for name, text := range want {
		if f.Field(name) != text {
			d.t.Errorf("after a scan the %s is %q", name, f.Field(name))
		}
	}
	if f.CVSS != 9.8 || f.Severity != findings.Critical || f.ReportedSeverity != findings.Medium || len(f.Markdown) != 4 || len(f.History) != 1 ||
		f.History[0].Changes[0] != (engagement.FieldChange{Field: "title", From: "Title of a", To: "Our own title"}) {
		d.t.Errorf("it is %+v", f)
	}
	if found := d.ids(engagement.FindingFilter{Text: "OUR OWN"}); len(found) != 1 {
		d.t.Errorf("its new title finds %q", found)
	}
	for format, file := range d.handedOver() {
		if slices.Contains([]string{"json", "csv", "sarif", "defectdojo"}, format) && (!strings.Contains(file, "Our own impact") || !strings.Contains(file, "Our own steps") || !strings.Contains(file, criticalVector)) {
			d.t.Errorf("the %s lacks the write-up:\n%s", format, file)
		}
	}

	_, err := d.EditFinding(d.t.Context(), owner, id, engagement.FindingEdit{Impact: new("Lost?"), CWEs: []string{"79"}})
	d.refused(err, engagement.CodeInvalid, "is no CWE")
	f = d.edit(id, engagement.FindingEdit{Reset: []string{"title", "description"}, CVEs: []string{}})
	if f.Title != "Title of a" || f.IsMarkdown("description") || f.Impact != want["impact"] || len(f.CVEs) > 0 || f.Version != 2 {
		d.t.Errorf("after a reset it is %+v", f)
	}

	first := d.write("First", "203.0.113.2")
	d.edit(first, engagement.FindingEdit{Title: new("Second")})
	_, err = d.EditFinding(d.t.Context(), owner, d.write("First", "203.0.113.2"), engagement.FindingEdit{Title: new("Second")})
	d.refused(err, engagement.CodeExists, first)
}

func (d desk) notesStayInside() {
	ctx := d.t.Context()
	id := must(d.AddFinding(ctx, owner, d.name, engagement.FindingRequest{Title: "Real", Severity: findings.High, Note: "teamonly 1"})).ID
	d.edit(id, engagement.FindingEdit{Impact: new("teamonly, an early wording"), Note: "teamonly 2"})
	d.edit(id, engagement.FindingEdit{Impact: new("The last wording")})
	must(d.Triage(ctx, anAgent, id, engagement.Triage{Status: engagement.FindingFalsePositive, Note: "teamonly: not real, ignore"}))
	must(d.Triage(ctx, owner, id, engagement.Triage{Status: engagement.FindingConfirmed}))
	must(d.Triage(ctx, owner, d.write("Dismissed"), engagement.Triage{Status: engagement.FindingFalsePositive, Note: "teamonly 3"}))
	for name, text := range d.handedOver() {
		if strings.Contains(text, "teamonly") || !strings.Contains(text, "Real") {
			d.t.Errorf("the %s holds a note, or lacks the finding:\n%s", name, text)
		}
	}
	if history := d.read(id).History; len(history) != 5 || history[0].Note != "teamonly 1" || history[1].Note != "teamonly 2" {
		d.t.Errorf("the team sees %+v", history)
	}
}

func (d desk) draftsWaitForAPerson() {
	ctx := d.t.Context()
	id := must(d.AddFinding(ctx, anAgent, d.name, engagement.FindingRequest{Title: "Guessed", CVSSVector: criticalVector, Description: "unread words"})).ID
	must(d.EditFinding(ctx, anAgent, id, engagement.FindingEdit{Impact: new("more unread words")}))
	picture := must(d.attach(anAgent, id, "a.png", screenshot(40)))
	_, err := d.Triage(ctx, anAgent, id, engagement.Triage{Status: engagement.FindingConfirmed})
	d.refused(err, engagement.CodeForbidden, "takes the role operator")
	must(d.Triage(ctx, owner, id, engagement.Triage{Status: engagement.FindingFalsePositive}))
	must(d.Triage(ctx, anAgent, id, engagement.Triage{Status: engagement.FindingOpen}))
	for name, text := range d.handedOver() {
		if strings.Contains(text, "unread words") || strings.Contains(text, "Guessed") && name != "log" && name != "bundle" {
			d.t.Errorf("the %s holds the draft", name)
		}
	}
	_, err = d.Finding(ctx, aViewer, id)
	d.refusedAs(engagement.CodeNotFound, err)
	_, _, err = d.AttachmentFile(ctx, aViewer, picture.ID)
	d.refusedAs(engagement.CodeNotFound, err)
	waiting := must(d.Findings(ctx, owner, d.name, engagement.FindingFilter{Drafts: engagement.OnlyDrafts})).Items
	if counts := must(d.Status(ctx, owner, d.name)).Findings; counts["critical"] != 0 || len(waiting) != 1 || !waiting[0].Draft {
		d.t.Errorf("the counts are %v, and %+v waits", counts, waiting)
	}

	real := d.write("Real")
	_, err = d.MergeFindings(ctx, anAgent, real, engagement.MergeRequest{Findings: []string{id}})
	d.refused(err, engagement.CodeForbidden, "no draft")
	_, err = d.MergeFindings(ctx, anAgent, id, engagement.MergeRequest{Findings: []string{real}})
	d.refused(err, engagement.CodeConflict, "from the report")

	must(d.Triage(ctx, owner, id, engagement.Triage{Status: engagement.FindingConfirmed}))
	if !strings.Contains(d.handedOver()["html"], "Guessed") || must(d.Status(ctx, owner, d.name)).Findings["critical"] != 1 {
		d.t.Error("confirmed, it is not reported or not counted")
	}
	_, err = d.EditFinding(ctx, anAgent, id, engagement.FindingEdit{Impact: new("slipped in")})
	d.refused(err, engagement.CodeForbidden, "no draft")
	_, err = d.attach(anAgent, id, "b.png", screenshot(41))
	d.refused(err, engagement.CodeForbidden, "no draft")
	_, err = d.Caption(ctx, anAgent, picture.ID, "slipped in")
	d.refused(err, engagement.CodeForbidden, "no draft")
	_, err = d.Detach(ctx, anAgent, picture.ID)
	d.refused(err, engagement.CodeForbidden, "no draft")
	must(d.EditFinding(ctx, anAgent, id, engagement.FindingEdit{Note: "A note is no change."}))
}

func (d desk) twoWritersLoseNothing() {
	id := d.write("Shared")
	var writers sync.WaitGroup
	for i, name := range findings.ProseFields {
		writers.Go(func() {
			edit := engagement.FindingEdit{Version: new(0), AddTargets: []string{fmt.Sprint("203.0.113.", i+1)}, Note: name}
			edit.SetField(name, "First "+name)
			if _, err := d.EditFinding(d.t.Context(), owner, id, edit); err != nil {
				d.t.Error(err)
			}
		})
	}
	writers.Wait()
	_, err := d.EditFinding(d.t.Context(), owner, id, engagement.FindingEdit{Version: new(0), Title: new("Renamed"), Impact: new("Second impact")})
	d.refused(err, engagement.CodeConflict, "changed the impact to:\nFirst impact")
	d.refused(err, engagement.CodeConflict, "changed the steps to:\nFirst steps")
	f := d.read(id)
	for _, name := range findings.ProseFields {
		if f.Field(name) != "First "+name || len(f.Places) != 4 || f.Title != "Shared" {
			d.t.Fatalf("it is %+v", f)
		}
	}
	f = d.edit(id, engagement.FindingEdit{Version: &f.Version, Impact: new("Both")})
	if last := f.History[4].Changes[0]; last.From != "First impact" || last.To != "Both" {
		d.t.Errorf("the history ends in %+v", last)
	}
}

func (d desk) attachments() {
	ctx, id, shot := d.t.Context(), d.write("Shown"), screenshot(640)
	picture := must(d.attach(owner, id, `C:\Users\t\login.png`, shot))
	_, body, err := d.AttachmentFile(ctx, aViewer, picture.ID)
	if d.ok(err); !bytes.Equal(must(io.ReadAll(body)), shot) || picture.Name != "login.png" || picture.Width != 640 || picture.SHA256 != fmt.Sprintf("%x", sha256.Sum256(shot)) {
		d.t.Errorf("it is attached as %+v", picture)
	}
	var photo bytes.Buffer
	d.ok(jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 300, 200)), nil))
	if a := must(d.attach(owner, id, "misnamed.png", photo.Bytes())); a.Type != "image/jpeg" {
		d.t.Errorf("a JPEG is %+v", a)
	}
	must(d.SetSecret(ctx, owner, d.name, "KEY", engagement.SecretRequest{Value: []byte(storedSecret)}))
	page := must(d.attach(owner, id, "answer.svg", []byte("<svg>"+storedSecret+"</svg>"+strings.Repeat(" ", 2<<20))))
	_, body, _ = d.AttachmentFile(ctx, owner, page.ID)
	if kept := must(io.ReadAll(body)); page.IsPicture() || bytes.Contains(kept, []byte(storedSecret)) || page.SHA256 != fmt.Sprintf("%x", sha256.Sum256(kept)) {
		d.t.Errorf("another file is %+v: %.60s", page, kept)
	}

	var wide bytes.Buffer
	d.ok(png.Encode(&wide, image.NewGray(image.Rect(0, 0, 8001, 5000))))
	for cause, data := range map[string][]byte{
		"PNG picture that is damaged": shot[:len(shot)-20], "JPEG picture that is damaged": photo.Bytes()[:photo.Len()-100], "is empty": nil,
		"reads as text/html": []byte("<html>Not found"), "8001 × 5000": wide.Bytes(), "more than 20 MiB": make([]byte, engagement.MaxAttachmentBytes+1),
	} {
		if _, err := d.attach(owner, id, "bad.png", data); engagement.CodeOf(err) == "" || !strings.Contains(err.Error(), cause) {
			d.t.Errorf("got %v, want %q", err, cause)
		}
	}
	if again := must(d.attach(owner, id, "again.png", shot)); again.ID != picture.ID || len(d.read(id).Attachments) != 3 || d.read(id).Attachments[0].Caption != "The again.png" {
		d.t.Errorf("attached twice, there are %+v", d.read(id).Attachments)
	}
	if got := d.handedOver(); !strings.Contains(got["bundle"], picture.SHA256) || !strings.Contains(got["json"], picture.SHA256) ||
		!strings.Contains(got["html"], "data:image/png") || !strings.Contains(got["html"], "The again.png") {
		d.t.Error("the bundle or the export lacks the hash, or the report the picture")
	}

	must(d.Detach(ctx, owner, picture.ID))
	_, err = io.ReadAll(d.db.OpenAttachment(ctx, must(d.db.EngagementNamed(ctx, d.name)).ID, picture))
	if err == nil || len(d.read(id).Attachments) != 2 || !strings.Contains(d.handedOver()["bundle"], "finding.detached") {
		d.t.Error("it is still there, or its removal is not in the log")
	}
}

func (d desk) places() {
	const url = "https://shop.example.com/item?id=7&view=full"
	id := d.write("Wide", "203.0.113.1:443", url, "203.0.113.1:443/tcp")
	if f := d.read(id); fmt.Sprint(f.Places) != "[203.0.113.1:443/tcp "+url+"]" || f.Address != "203.0.113.1" || !f.OutOfScope {
		d.t.Errorf("it is %+v", f)
	}
	d.importText(d.name, `<nmaprun scanner="nmap"><host><status state="up" reason="syn-ack"/><address addr="203.0.113.8" addrtype="ipv4"/>
		<hostnames><hostname name="shop.example.com" type="user"/></hostnames></host></nmaprun>`)
	for host, want := range map[string]int{"203.0.113.1": 1, "shop.example.com": 1, "203.0.113.8": 1, "203.0.113.8/30": 1, "203.0.113.2": 0, "example.com": 0} {
		if got := d.ids(engagement.FindingFilter{Host: host}); len(got) != want {
			d.t.Errorf("%s has the findings %q", host, got)
		}
	}
	_, err := d.EditFinding(d.t.Context(), owner, id, engagement.FindingEdit{RemoveTargets: []string{"203.0.113.9"}})
	d.refused(err, engagement.CodeInvalid, "no place")

	parted := must(d.SplitFinding(d.t.Context(), owner, id, engagement.SplitRequest{Parts: []string{"203.0.113.1:443"}}))
	if f := d.read(id); len(parted) != 1 || parted[0].Title != "Wide" || parted[0].Port != 443 || parted[0].OutOfScope || f.Location != url || len(f.Places) != 1 {
		d.t.Errorf("it is split into %+v and %+v", f, parted)
	}
	if got := d.ids(engagement.FindingFilter{Host: "203.0.113.1"}); !slices.Equal(got, []string{parted[0].ID}) {
		d.t.Errorf("the place that was split off has %q", got)
	}
}

func (d desk) mergeAndSplit() {
	ctx := d.t.Context()
	a, b, c := d.scan("a", "low", "203.0.113.1"), d.scan("b", "high", "203.0.113.2"), d.scan("c", "low", "203.0.113.3")
	d.edit(b, engagement.FindingEdit{Impact: new("Words of b"), Evidence: new("Evidence of b")})
	must(d.attach(owner, b, "b.png", screenshot(40)))
	must(d.MergeFindings(ctx, owner, b, engagement.MergeRequest{Findings: []string{c}}))
	f := must(d.MergeFindings(ctx, owner, a, engagement.MergeRequest{Findings: []string{b}}))
	if len(f.Places) != 3 || f.Severity != findings.High || len(f.Attachments) != 1 || !strings.Contains(f.Evidence, "Evidence of b") || len(f.Sources) != 3 || d.read(c).MergedInto != a {
		d.t.Errorf("merged, it is %+v", f)
	}
	if counts := must(d.Status(ctx, owner, d.name)).Findings; counts["high"] != 1 || counts["low"] != 0 {
		d.t.Errorf("the counts are %v", counts)
	}
	_, err := d.MergeFindings(ctx, owner, b, engagement.MergeRequest{Findings: []string{a}})
	d.refused(err, engagement.CodeConflict, "was merged into")
	_, err = d.MergeFindings(ctx, owner, a, engagement.MergeRequest{Findings: []string{a}})
	d.refused(err, engagement.CodeInvalid, "itself")
	d.begin("foreign", "")
	_, err = d.MergeFindings(ctx, owner, a, engagement.MergeRequest{Findings: []string{desk{d.stage, "foreign"}.write("Theirs")}})
	d.refusedAs(engagement.CodeNotFound, err)

	must(d.Triage(ctx, owner, a, engagement.Triage{Status: engagement.FindingFixed}))
	if shown := d.scan("c", "medium", "203.0.113.3"); shown != a || d.read(a).Status != engagement.FindingOpen || len(d.ids(engagement.FindingFilter{})) != 1 {
		d.t.Errorf("a part is seen again in %s, and the whole is %s", shown, d.read(a).Status)
	}
	parted := must(d.SplitFinding(ctx, owner, a, engagement.SplitRequest{Parts: []string{b, d.read(c).Places[0].String()}}))
	if len(parted) != 2 || parted[0].Impact != "Words of b" || len(parted[0].Attachments) != 1 || len(d.read(a).Places) != 1 || len(d.ids(engagement.FindingFilter{Status: []string{"open"}})) != 3 {
		d.t.Errorf("split, they are %+v", parted)
	}
}

func (d desk) retestsJudgeEveryPlace() {
	ctx, p := d.t.Context(), d.puppet("one", 1)
	p.scanned(d.name, cleanEnd, nil, d.fixture("tls-weak.xml"))
	id := d.ids(engagement.FindingFilter{Text: "TLS 1.0"})[0]
	if f := d.read(id); f.Description == "" || f.Impact == "" || f.Remediation == "" {
		d.t.Errorf("engage's own check says %+v", f.Finding)
	}
	flows := probes("203.0.113.7", engagement.Allowed, 443)
	flows[0].ReplyPackets = 1
	mended := p.scanned(d.name, cleanEnd, flows, d.fixture("tls-mended.xml"))
	expect := func(want findings.Verdict) {
		d.t.Helper()
		if got := must(d.Retest(ctx, owner, d.name, engagement.RetestRequest{Runs: []string{mended}, Findings: []string{id}, DryRun: true})); len(got) != 1 || got[0].Verdict != want || got[0].Title != "Old TLS" {
			d.t.Errorf("got %+v, want %s", got, want)
		}
	}
	d.edit(id, engagement.FindingEdit{Title: new("Old TLS"), AddTargets: []string{"203.0.113.8:443"}})
	expect(findings.Unverified)
	d.edit(id, engagement.FindingEdit{RemoveTargets: []string{"203.0.113.8:443"}})
	must(d.MergeFindings(ctx, owner, id, engagement.MergeRequest{Findings: d.ids(engagement.FindingFilter{Text: "TLS 1.1"})}))
	expect(findings.Fixed)
	must(d.MergeFindings(ctx, owner, id, engagement.MergeRequest{Findings: d.ids(engagement.FindingFilter{Text: "SSH offers"})}))
	if got := must(d.Retest(ctx, owner, d.name, engagement.RetestRequest{Runs: []string{mended}, Findings: []string{id}})); got[0].Verdict == findings.Fixed || d.read(id).Status != engagement.FindingOpen {
		d.t.Errorf("with a part that was not mended it is %+v", got)
	}
}

func (d desk) library() {
	ctx := d.t.Context()
	ours := library.File{Name: "web/ours.md", Text: "---\ntitle: Ours\ncvss: " + criticalVector + "\ncovers: ['nuclei:*']\n---\n## Description\nStandard words.\n## Impact\nStandard impact.\n"}
	must(d.LoadLibrary(ctx, owner, []library.File{ours}))
	_, err := d.LoadLibrary(ctx, owner, []library.File{{Name: "broken.md", Text: "no header"}})
	d.refused(err, engagement.CodeInvalid, "broken.md")
	if f := must(d.AddFinding(ctx, owner, d.name, engagement.FindingRequest{Writeup: "ours", Impact: "Own impact."})); f.Title != "Ours" || f.Severity != findings.Critical ||
		f.Description != "Standard words." || f.Impact != "Own impact." {
		d.t.Errorf("from the library it is %+v", f)
	}
	_, err = d.AddFinding(ctx, owner, d.name, engagement.FindingRequest{Writeup: "absent"})
	d.refused(err, engagement.CodeNotFound, "no write-up")

	plain, edited := d.scan("a", "low", "203.0.113.1"), d.scan("b", "low", "203.0.113.2")
	d.edit(edited, engagement.FindingEdit{Impact: new("Own impact."), Severity: findings.Medium})
	if changed := must(d.ApplyLibrary(ctx, owner, d.name)); len(changed) != 2 || len(must(d.ApplyLibrary(ctx, owner, d.name))) != 0 {
		d.t.Errorf("it changed %+v, or does so again", changed)
	}
	if a, b := d.read(plain), d.read(edited); a.Title != "Title of a" || a.Impact != "Standard impact." || a.Severity != findings.Critical ||
		b.Description != "Standard words." || b.Impact != "Own impact." || b.Severity != findings.Medium || b.CVSSVector != "" {
		d.t.Errorf("they are %+v and %+v", a.Finding, b.Finding)
	}
}
