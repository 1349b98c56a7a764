package console

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"net/url"
	"testing"

	"engage/engagement"
)

func TestWritingAndIssuingAReport(t *testing.T) {
	t.Parallel()
	const base = "/engagements/ours"
	s := newStack(t, Config{})
	s.open(t, "ours")
	s.addUser(t, "client", engagement.Viewer, "ours")
	owner, viewer := s.holder(t, ownerToken), s.stranger()
	viewer.signIn("client", password)
	withTemplate := func(path, template string) answer {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		_, _ = form.WriteField("csrf", owner.csrf), form.WriteField("format", "docx")
		must(must(form.CreateFormFile("file", "firm.docx")).Write([]byte(template)))
		form.Close()
		return owner.send(http.MethodPost, base+path, form.FormDataContentType(), &body)
	}

	owner.post(base+"/reports/texts", url.Values{"version": {"0"}, "summary": {"All is\r\n<b>well</b>."}}).expect(t, http.StatusOK, "Saved")
	owner.post(base+"/reports/texts", url.Values{"version": {"0"}, "summary": {"Mine."}}).expect(t, http.StatusConflict, "since you read them")
	owner.get(base+"/reports").expect(t, http.StatusOK, "All is\n&lt;b&gt;well")

	template := owner.get("/report-template").body
	withTemplate("/report", template).expect(t, http.StatusOK, "word/document.xml")
	withTemplate("/reports", "a letter").expect(t, http.StatusBadRequest, "no Word document")
	withTemplate("/reports", template).expect(t, http.StatusOK, "Issued version 1")
	viewer.get(base+"/reports").expect(t, http.StatusOK, "/reports/file?version=1&amp;format=pdf")
	viewer.get(base+"/reports/file?version=1&format=html").expect(t, http.StatusOK, "&lt;b&gt;well")
}
