package console

import (
	"bytes"
	"image"
	"image/png"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"engage/engagement"
	"engage/findings"
)

func picture() []byte {
	var b bytes.Buffer
	if err := png.Encode(&b, image.NewGray(image.Rect(0, 0, 4, 3))); err != nil {
		panic(err)
	}
	return b.Bytes()
}

func (v *visitor) attach(id, name string, data []byte) answer {
	return v.postFiles("/findings/"+id+"/attachments", nil, sent{"file", name, data})
}

func TestWritingAFinding(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	id := s.open(t, "ours")["findings"]
	page, v := "/findings/"+id, s.holder(t, ownerToken)
	read := func() engagement.FindingDetail { return must(s.Finding(t.Context(), s.owner, id)) }

	drawn := v.get(page + "/edit")
	form := url.Values{"version": {drawn.field("version")}, "title": {markup}, "description": {markup}, "impact": {"**Mine** " + markup}}
	for _, name := range []string{"title", "description", "impact"} {
		form.Set("was_"+name, drawn.field("was_"+name))
	}
	must(s.EditFinding(t.Context(), s.owner, id, engagement.FindingEdit{Title: new("Their title"), Impact: new("Their impact"), Note: "teamonly"}))
	v.header.Set("Engage-Script", "1")
	crossed := v.post(page, form)
	crossed.expect(t, http.StatusConflict, "Their impact")
	crossed.expect(t, http.StatusConflict, `"version":2`)
	form.Set("version", "2")
	v.post(page, form).expect(t, http.StatusOK, page)
	if f := read(); f.Title != "Their title" || f.Impact != form.Get("impact") || f.IsMarkdown("description") {
		t.Errorf("the form changed other than its writer did: %+v", f.Finding)
	}
	const rendered = "<strong>Mine</strong> &lt;b id="
	v.get(page).expect(t, http.StatusOK, rendered)
	v.post("/engagements/ours/findings/preview", form).expect(t, http.StatusOK, `strong\u003e \u0026lt;b id=`)

	v.attach(id, "cut.png", picture()[:40]).expect(t, http.StatusBadRequest, "damaged or cut short")
	v.attach(id, "page.html", []byte(markup)).expect(t, http.StatusOK, "Attached")
	for i, want := range []string{"image/png", "application/octet-stream"} {
		if got := v.get("/attachments/" + read().Attachments[i].ID).header; got.Get("Content-Type") != want || !strings.Contains(got.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("attachment %d comes with %v", i, got)
		}
	}

	// Pictures come with the form too, and one that is refused loses no words.
	pasted := []sent{{"file", "cut.png", picture()[:40]}, {"file", "image.png", picture()}}
	added := v.postFiles("/engagements/ours/findings", url.Values{"title": {"Pasted"}, "severity": {"low"}, "caption": {"first", "second"}}, pasted...)
	added.expect(t, http.StatusOK, "cut.png: ")
	second := must(s.Findings(t.Context(), s.owner, "ours", engagement.FindingFilter{Text: "Pasted"})).Items[0].ID
	v.postFiles("/findings/"+second, url.Values{"version": {"0"}, "caption": {"third"}}, sent{"file", "notes.txt", []byte("notes")}).expect(t, http.StatusOK, second)
	if got := must(s.Finding(t.Context(), s.owner, second)).Attachments; len(got) != 2 || got[0].Caption != "second" || got[1].Caption != "third" {
		t.Errorf("the attachments are %+v", got)
	}

	s.addUser(t, "client", engagement.Viewer, "ours")
	client := s.stranger()
	client.signIn("client", password)
	if seen := client.get(page).body; strings.Contains(seen, "teamonly") || strings.Contains(seen, "Their impact") || !strings.Contains(seen, rendered) || !strings.Contains(v.get(page).body, "teamonly") {
		t.Errorf("a viewer sees what is internal, or the team does not:\n%s", seen)
	}
}

// Between them, four vectors hold every value of every metric.
func TestTheCalculatorMakesVectors(t *testing.T) {
	for version, metrics := range cvssMetrics {
		for i := range 4 {
			vector := "CVSS:" + version
			for _, m := range metrics {
				vector += "/" + m.Key + ":" + m.Values[min(i, len(m.Values)-1)][:1]
			}
			if got, _, err := findings.ParseCVSS(vector); got != vector {
				t.Errorf("%s reads as %q: %v", vector, got, err)
			}
		}
	}
}
