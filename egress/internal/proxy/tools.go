package proxy

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"regexp"
	"strconv"
)

// Limits on a request to a tool source, so that installing a tool cannot become an upload.
const (
	maxFetchHead = 8 << 10
	maxGitFetch  = 1 << 20
)

// boundFetch refuses whatever a request to a tool source has beyond naming what it wants.
func (f *flight) boundFetch() error {
	in := f.in
	size := len(f.request.Path)
	for name, values := range in.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	switch {
	case size > maxFetchHead:
		return refuse("upload", "the URL and the headers of a request to a tool source may hold %d KiB", maxFetchHead>>10)
	// The push itself would be refused, but git shows the reason only at this step.
	case in.URL.Query().Get("service") == "git-receive-pack":
		return refuse("upload", "%s is a tool source, which takes git's fetch but no push", f.request.Name)
	case in.Method != http.MethodPost && in.ContentLength != 0:
		return refuse("upload", "a %s to a tool source cannot have a body", in.Method)
	case in.Method != http.MethodPost:
		return nil
	}
	body, err := f.readBody(maxGitFetch, "git's request to a tool source")
	if err != nil {
		return err
	}
	// What is sent is what was checked: a gzip stream has room for more.
	if in.Header.Get("Content-Encoding") == "gzip" {
		body = gunzip(body, maxGitFetch)
		f.out.Header.Del("Content-Encoding")
		setBody(f.out, body)
	}
	if !isGitFetch(body) {
		return refuse("upload", "the only POST that a tool source takes is git's fetch, of up to %d MiB, and this is none", maxGitFetch>>20)
	}
	return nil
}

// gunzip returns nil for what is damaged or too large.
func gunzip(data []byte, most int) []byte {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(r, int64(most)+1))
	}
	if err != nil || len(data) > most {
		return nil
	}
	return data
}

// gitLine is a line of a fetch, in versions 0 to 2 of git's protocol.
var gitLine = regexp.MustCompile(`^(?:(?:have|shallow) [0-9a-f]{40,64}|want [0-9a-f]{40,64}(?: [ -~]{0,400})?` +
	`|command=(?:fetch|ls-refs|bundle-uri)|(?:agent|object-format|session-id)=[!-~]{1,100}` +
	`|(?:ref-prefix|want-ref|deepen|deepen-since|deepen-not|filter|packfile-uris) [!-~]{1,255}` +
	`|done|peel|symrefs|unborn|thin-pack|ofs-delta|no-progress|include-tag|deepen-relative|sideband-all|wait-for-done)\n?$`)

func isGitFetch(body []byte) bool {
	for len(body) >= 4 {
		size, err := strconv.ParseUint(string(body[:4]), 16, 16)
		switch {
		case err != nil || size == 3 || int(size) > len(body):
			return false
		case size < 3: // a separator
			size = 4
		case !gitLine.Match(body[4:size]):
			return false
		}
		if body = body[size:]; len(body) == 0 {
			return true
		}
	}
	return false
}
