package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"engage/egress/internal/exchange"
)

// notes are what the record keeps of a flight's two messages. The transport
// reads the request's body while the answer comes.
type notes struct {
	mu           sync.Mutex
	sent, answer exchange.Excerpt
	size         int64
	whole        bool
}

func (n *notes) texts(redact exchange.Redactor) (sent, answer string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.sent.Text(redact), n.answer.Text(redact)
}

// keepsContents is false for hosts that are no targets: a model's prompts are no evidence.
func (f *flight) keepsContents() bool { return !f.record.ToolSource && !f.record.Service }

func noteHead(e *exchange.Excerpt, start string, h http.Header) {
	head := bytes.NewBufferString(start)
	_ = h.Write(head) // a buffer takes all
	e.AddHead(append(head.Bytes(), "\r\n"...))
	e.Gzip = strings.EqualFold(h.Get("Content-Encoding"), "gzip")
}

// A watched is a body that tells of each read.
type watched struct {
	io.Reader
	io.Closer
	saw func(b []byte, err error)
}

func (w watched) Read(b []byte) (int, error) {
	n, err := w.Reader.Read(b)
	w.saw(b[:n], err)
	return n, err
}

// noteRequest must come before a secret is put in.
func (f *flight) noteRequest() {
	out, n := f.out, &f.notes
	if out.ContentLength == 0 {
		out.Body = http.NoBody
	}
	if !f.keepsContents() {
		return
	}
	noteHead(&n.sent, fmt.Sprintf("%s %s %s\r\nHost: %s\r\n", out.Method, f.request.Path, f.in.Proto, out.Host), out.Header)
	if out.Body != http.NoBody {
		out.Body = watched{out.Body, out.Body, func(b []byte, _ error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.sent.AddBody(b)
		}}
	}
}

// noteAnswer returns a body that reports the request at its end, before the guest
// has that, or when it has gone on for long. report does so at once, if it has not been done.
func (f *flight) noteAnswer(resp *http.Response, body io.Reader) (_ io.Reader, report func()) {
	n, record := &f.notes, f.record
	if f.keepsContents() {
		noteHead(&n.answer, fmt.Sprintf("%s %d %s\r\n", cmp.Or(resp.Proto, f.in.Proto), resp.StatusCode, http.StatusText(resp.StatusCode)), resp.Header)
	}
	n.answer.HeadOnly = !f.keepsContents() || resp.StatusCode == http.StatusNotFound
	once := sync.OnceFunc(func() {
		record.Sent, record.Answer = n.texts(f.terms.Redact)
		n.mu.Lock()
		record.Size, record.Unfinished, record.Took = n.size, !n.whole, max(time.Since(record.Time), time.Microsecond)
		n.mu.Unlock()
		f.p.report(f.terms, record)
	})
	timer := time.AfterFunc(exchange.Lengthy, once)
	report = func() {
		timer.Stop()
		once()
	}
	sized := resp.Header.Get("Content-Length") != ""
	return watched{Reader: body, saw: func(b []byte, err error) {
		n.mu.Lock()
		n.answer.AddBody(b)
		n.size += int64(len(b))
		whole := errors.Is(err, io.EOF) || sized && n.size == resp.ContentLength
		n.whole = whole
		n.mu.Unlock()
		if whole {
			report()
		}
	}}, report
}
