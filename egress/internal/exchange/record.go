// Package exchange is the record of an HTTP request and its answer, and reads
// such records from the two directions of a connection.
//
// It has a reader of its own for HTTP/1. That of net/http refuses what a
// tester sends on purpose, and cannot follow bytes without owning their connection.
package exchange

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/netip"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// A Request is the record of one request, or of a connection in which none was read.
type Request struct {
	Time   time.Time `json:"time"`
	Name   string    `json:"name"`
	Port   uint16    `json:"port"`
	TLS    bool      `json:"tls"`
	Method string    `json:"method,omitempty"`
	// Path has the query too. Abridged says that it, or Method, was redacted or cut.
	Path     string `json:"path,omitempty"`
	Abridged bool   `json:"abridged,omitempty"`
	// Address is where it was sent, if it was.
	Address    netip.Addr `json:"address,omitzero"`
	Status     int        `json:"status,omitempty"`
	ToolSource bool       `json:"tool_source,omitempty"`
	Service    bool       `json:"service,omitempty"`
	Replayed   bool       `json:"replayed,omitempty"`
	// Secrets are the keys of those that were put in.
	Secrets []string `json:"secrets,omitempty"`

	// Via is ByWire, ByRelay, or empty for the proxy.
	Via string `json:"via,omitempty"`
	// Identified says that it left with the scope's header.
	Identified bool `json:"identified,omitempty"`
	// Size is that of the answer's body, and Took how long it was until its end.
	// Unfinished says that they are only as far as it had come.
	Size       int64         `json:"size,omitempty"`
	Took       time.Duration `json:"took_ns,omitempty"`
	Unfinished bool          `json:"unfinished,omitempty"`
	// Sent and Answer are from [Excerpt.Text].
	Sent   string `json:"sent,omitempty"`
	Answer string `json:"answer,omitempty"`

	// Verdict is allowed, blocked or throttled. Code is a scope.Code, NoAnswer,
	// NotRead, or one of the proxy's own: see docs/proxy.md.
	Verdict  string `json:"verdict"`
	Code     string `json:"code"`
	Reason   string `json:"reason"`
	Line     int    `json:"line,omitempty"`
	Revision int    `json:"revision"`
	// More is how many others it stands for, which came too fast to list.
	More int64 `json:"more,omitempty"`
}

// The verdicts, the ways by which a request is read, and the codes that all ways share.
const (
	Allowed   = "allowed"
	Blocked   = "blocked"
	Throttled = "throttled"

	ByWire  = "wire"
	ByRelay = "relay"

	NoAnswer = "no_answer"
	NotRead  = "not_read"
)

// Lengthy is how long an answer may go on before it is recorded as unfinished.
const Lengthy = 10 * time.Second

// A Redactor hides secrets in text, whose length stays as it is.
type Redactor interface {
	Text(string) string
	Reader(io.Reader) io.Reader
}

// Redacted returns the record with the guest's words redacted and bounded.
func (r Request) Redacted(redact Redactor) Request {
	// Redacted first, since half of a value would not be recognised.
	bound := func(text string, most int) string {
		text = redact.Text(text)
		return text[:min(len(text), most)]
	}
	whole := r
	if r.Verdict != Allowed || r.Via != "" { // a name that the proxy allowed is judged again, so it must stay whole
		r.Name = bound(r.Name, 255)
	}
	r.Method, r.Path, r.Reason = bound(r.Method, 32), bound(r.Path, 512), bound(r.Reason, 400)
	r.Abridged = r.Abridged || r.Method != whole.Method || r.Path != whole.Path
	return r
}

// An excerpt shows so many bytes. It keeps more, so that a secret at the cut is recognised.
const shown, kept = 4 << 10, 5 << 10

// An Excerpt is the start of a request or of an answer.
type Excerpt struct {
	head, body []byte
	// Gzip says that the body is compressed, and HeadOnly that it is not worth keeping.
	Gzip, HeadOnly bool
	cut            bool
}

// AddHead adds to the first line and the headers.
func (e *Excerpt) AddHead(b []byte) { e.head = append(e.head, e.fitting(b)...) }

// AddBody adds to the body, which has no framing.
func (e *Excerpt) AddBody(b []byte) {
	if !e.HeadOnly {
		e.body = append(e.body, e.fitting(b)...)
	}
}

func (e *Excerpt) fitting(b []byte) []byte {
	room := kept - len(e.head) - len(e.body)
	e.cut = e.cut || len(b) > room
	return b[:min(len(b), room)]
}

func (e *Excerpt) wantsBody() bool { return !e.HeadOnly && !e.cut }

// Text returns the excerpt without secrets, credentials or a body that is not text.
func (e *Excerpt) Text(redact Redactor) string {
	body, cut := e.body, e.cut
	if e.Gzip && len(body) > 0 {
		var plain bytes.Buffer
		if r, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
			_, _ = io.CopyN(&plain, r, kept) // its end may be missing, and what came before is good
			body = plain.Bytes()
		}
	}
	// The cut may have split the last character.
	if bytes.IndexByte(body, 0) >= 0 || len(bytes.ToValidUTF8(body, nil)) < len(body)-utf8.UTFMax {
		body, cut = []byte("[a body that is not text]"), false
	}
	var text strings.Builder
	for line := range strings.Lines(redact.Text(string(e.head))) {
		text.WriteString(withoutCredentials(line))
	}
	text.WriteString(redact.Text(string(body)))
	if cut || text.Len() > shown {
		return text.String()[:min(text.Len(), shown)] + "\n[cut]"
	}
	return text.String()
}

var (
	afterScheme = regexp.MustCompile(`^([^:]*:\s*(?:[A-Za-z]+ +)?)[^\r\n]+`)
	eachCookie  = regexp.MustCompile(`=[^;\r\n]+`)
	firstCookie = regexp.MustCompile(`^([^=;]*=)[^;\r\n]+`)
)

// withoutCredentials hides what would let a reader of the record into a session. Names and flags stay.
func withoutCredentials(line string) string {
	switch name, _, _ := strings.Cut(line, ":"); strings.ToLower(name) {
	case "authorization", "proxy-authorization", "x-api-key":
		return afterScheme.ReplaceAllString(line, "$1[hidden]")
	case "cookie":
		return eachCookie.ReplaceAllString(line, "=[hidden]")
	case "set-cookie":
		return firstCookie.ReplaceAllString(line, "$1[hidden]")
	}
	return line
}
