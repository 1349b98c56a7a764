package exchange

import (
	"bytes"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"engage/scope"
)

// asking reads the guest's direction.
type asking struct {
	framing
	c *Conversation
	// entry is the request that is being read, and wanted the scope's header as of its start.
	entry  *entry
	wanted scope.Header
}

func (a *asking) headLine(line []byte) {
	text := trimEnd(line)
	if a.stage == inFirstLine {
		if len(text) > 0 {
			a.begin(string(text), line)
		}
		return
	}
	e := a.entry
	if e.sent.AddHead(line); len(text) == 0 {
		a.beginBody(a)
		return
	}
	name, value := a.header(text, &e.sent)
	if name == "host" && value != "" {
		e.Name = strings.ToLower(strings.TrimSuffix((&url.URL{Host: value}).Hostname(), "."))
	}
	e.Identified = e.Identified || strings.EqualFold(name, a.wanted.Name) && a.wanted.In([]string{value})
}

func (a *asking) begin(text string, line []byte) {
	c := a.c
	if c.waiting.Load() >= maxWaiting {
		c.Abandon(c.now, "too many requests waited for their answers, so the rest of the connection was not read")
		return
	}
	e := &entry{Request: c.like}
	e.Time = c.now
	e.sent.AddHead(line)
	e.Method, e.Path, _ = strings.Cut(text, " ")
	version := strings.LastIndex(e.Path, " HTTP/1.")
	e.doubtful = version < 0 || version != len(e.Path)-len(" HTTP/1.1") || !httpguts.ValidHeaderFieldName(e.Method)
	c.waiting.Add(1)
	if c.open = append(c.open, e); e.doubtful {
		e.Abridged, a.stage = true, opaque
		if c.web {
			a.lost()
		}
		return
	}
	e.Path = e.Path[:version]
	c.web, a.entry, a.wanted, a.stage = true, e, c.Header(), inHeaders
}

func (a *asking) body(b []byte) { a.entry.sent.AddBody(b) }
func (a *asking) complete()     {}
func (a *asking) lost() {
	a.c.notRead("a request was malformed, so the rest of the connection was not read")
}

// addition returns what has to go before the end of a line, which begins with end, for the request to be identified.
func (a *asking) addition(end byte) []byte {
	h := a.wanted
	if a.stage != inHeaders || h.Name == "" || a.entry.Identified {
		return nil
	}
	name, value, _ := strings.Cut(string(a.line), ":")
	switch {
	case len(a.line) == 0 && end == '\n':
		return []byte(h.String() + "\n")
	case len(a.line) == 0:
		return []byte(h.String() + "\r\n")
	case h.Extends() && strings.EqualFold(name, h.Name) && !h.In([]string{value}):
		return []byte(" " + h.Value)
	}
	return nil
}

// hearing reads the target's direction. Its answers are to the oldest open request.
type hearing struct {
	framing
	c *Conversation
	// status is that of the head that is being read, which may be an interim one.
	status int
}

func (h *hearing) headLine(line []byte) {
	text := trimEnd(line)
	if h.stage == inFirstLine && (len(text) == 0 || !h.begin(text)) {
		return
	}
	e := h.c.open[0]
	switch e.answer.AddHead(line); {
	case h.stage == inFirstLine:
		h.stage = inHeaders
	case len(text) > 0:
		h.header(text, &e.answer)
	default:
		h.endHead(e)
	}
}

// begin reads a status line, and reports whether it is one that answers a request.
func (h *hearing) begin(text []byte) bool {
	c := h.c
	_, rest, _ := strings.Cut(string(text), " ")
	code, _, _ := strings.Cut(rest, " ")
	h.status, _ = strconv.Atoi(code)
	if !bytes.HasPrefix(text, []byte("HTTP/")) || h.status < 100 || h.status > 999 {
		web := c.web
		if c.End(c.now); web {
			c.notRead("an answer was not in HTTP, so the rest of the connection was not read")
		}
		return false
	}
	if len(c.open) == 0 { // such as the 408 with which a server closes an idle connection
		h.stage = opaque
		if c.End(c.now); c.web && h.status != http.StatusRequestTimeout {
			c.notRead("an answer came unasked, so the rest of the connection was not read")
		}
		return false
	}
	if e := c.open[0]; h.status >= http.StatusOK || h.status == http.StatusSwitchingProtocols {
		// Most of a search for hidden files gets the same page.
		e.Status, e.heard, e.answer.HeadOnly = h.status, c.now, h.status == http.StatusNotFound
	}
	return true
}

func (h *hearing) endHead(e *entry) {
	switch {
	case h.status == http.StatusSwitchingProtocols, e.Method == http.MethodConnect && h.status/100 == 2:
		h.finish(h)
		h.c.End(h.c.now)
	case h.status < http.StatusOK:
		h.framing = framing{line: h.line}
	case e.Method == http.MethodHead, h.status == http.StatusNoContent, h.status == http.StatusNotModified:
		h.finish(h)
	case !h.sized && !h.chunked:
		h.stage = untilClose
	default:
		h.beginBody(h)
	}
}

func (h *hearing) body(b []byte) {
	e := h.c.open[0]
	e.Size += int64(len(b))
	e.answer.AddBody(b)
}

func (h *hearing) complete() { h.c.pop() }
func (h *hearing) lost() {
	h.c.Abandon(h.c.now, "an answer was malformed, so the rest of the connection was not read")
}
