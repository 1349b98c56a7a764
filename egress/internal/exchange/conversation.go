package exchange

import (
	"bytes"
	"cmp"
	"net/netip"
	"sync/atomic"
	"time"

	"engage/scope"
)

// A Listener is what the conversations of one guest share.
type Listener struct {
	// Header returns the scope's, and Redact what hides the secrets.
	Header func() scope.Header
	Redact func() Redactor
	// Report takes each record. It has neither a line nor a revision, and no code unless that is NoAnswer or NotRead.
	Report func(Request)

	waiting atomic.Int64
}

// maxWaiting bounds the requests of one guest that wait for their answers, and so their memory.
const maxWaiting = 8192

// A Conversation reads one connection. It is not safe for concurrent use.
type Conversation struct {
	*Listener
	// like has what every record of the connection has.
	like    Request
	now     time.Time
	asking  asking
	hearing hearing
	// open are the requests that lack the end of their answers, the oldest first.
	open []*entry
	// began says that something has been sent, and web that it was HTTP.
	began, web bool
}

// An entry is a request until it has been reported.
type entry struct {
	Request
	sent, answer Excerpt
	// doubtful says that its first line is none of HTTP's. It counts only if the answer is in HTTP.
	doubtful bool
	heard    time.Time
	reported bool
}

// Begin starts to read a connection, or what is inside its TLS. A request that names no host has name, or else the address.
func (l *Listener) Begin(via string, to netip.AddrPort, name string, tls bool) *Conversation {
	c := &Conversation{Listener: l, like: Request{
		Via: via, Name: cmp.Or(name, to.Addr().String()), Address: to.Addr(), Port: to.Port(), TLS: tls, Verdict: Allowed,
	}}
	c.asking.c, c.hearing.c = c, c
	return c
}

// Sent takes the guest's next bytes.
func (c *Conversation) Sent(now time.Time, b []byte) {
	for c.start(now, b); len(b) > 0; {
		b = b[c.asking.step(b, &c.asking):]
	}
}

// Identify is Sent for bytes that have yet to leave. It appends them to out, with
// the scope's header in each request that lacks it. Nothing else changes, and nothing is held back.
func (c *Conversation) Identify(now time.Time, b, out []byte) []byte {
	a := &c.asking
	send := func(b []byte) {
		out = append(out, b...)
		c.Sent(now, b)
	}
	for c.start(now, b); len(b) > 0; {
		n := len(b)
		switch {
		case a.stage == inBody || a.stage == inChunk:
			n = int(min(int64(n), a.left))
		case a.stage == opaque:
		case b[0] == '\r' || b[0] == '\n':
			send(a.addition(b[0]))
			n = 1
		case bytes.ContainsAny(b, "\r\n"):
			n = bytes.IndexAny(b, "\r\n")
		}
		send(b[:n])
		b = b[n:]
	}
	return out
}

// start looks at what the guest sends first.
func (c *Conversation) start(now time.Time, b []byte) {
	if c.now = now; c.began || len(b) == 0 {
		return
	}
	c.began = true
	switch {
	case BeginsTLS(b):
		c.like.TLS, c.like.Name = true, cmp.Or(RequestedHost(b), c.like.Name)
		c.Abandon(now, "TLS, which was not read")
	case bytes.HasPrefix(b, []byte("PRI * HTTP/2")):
		c.Abandon(now, "HTTP/2, which was not read")
	}
}

// Received takes the target's next bytes.
func (c *Conversation) Received(now time.Time, b []byte) {
	for c.now = now; len(b) > 0; {
		b = b[c.hearing.step(b, &c.hearing):]
	}
}

// Missed takes the length of the next bytes of one direction, if it can do without them.
func (c *Conversation) Missed(sent bool, n int64) bool {
	if a := &c.asking; sent && a.skips(n) && !a.entry.sent.wantsBody() {
		a.pass(n, a)
		return true
	}
	if h := &c.hearing; !sent && h.skips(n) && !c.open[0].answer.wantsBody() {
		c.open[0].Size += n
		h.pass(n, h)
		return true
	}
	return false
}

// Idle reports whether nothing more can be read.
func (c *Conversation) Idle() bool {
	return c.hearing.stage == opaque || c.asking.stage == opaque && len(c.open) == 0
}

// Due returns when the answer that is coming will have gone on for long, or zero if none is.
func (c *Conversation) Due() time.Time {
	if len(c.open) == 0 || c.open[0].Status == 0 || c.open[0].reported {
		return time.Time{}
	}
	return c.open[0].heard.Add(Lengthy)
}

// Tick reports an answer that is due, such as a stream of events.
func (c *Conversation) Tick(now time.Time) {
	if due := c.Due(); !due.IsZero() && !now.Before(due) {
		c.now, c.open[0].Unfinished = now, true
		c.report(c.open[0])
	}
}

// Closed says that the target has sent all that it will.
func (c *Conversation) Closed(now time.Time) {
	if c.now = now; c.hearing.stage == untilClose {
		c.hearing.finish(&c.hearing)
	}
	c.End(now)
}

// End reports the requests that are still open, and reads no more.
func (c *Conversation) End(now time.Time) {
	c.end(now, NoAnswer, "the connection ended with no answer in HTTP")
}

func (c *Conversation) end(now time.Time, code, reason string) {
	c.now, c.asking.framing, c.hearing.framing = now, framing{stage: opaque}, framing{stage: opaque}
	for len(c.open) > 0 {
		e := c.open[0]
		if e.Unfinished = e.Status > 0; !e.Unfinished {
			e.Code, e.Reason = code, reason
		}
		c.pop()
	}
}

// Abandon ends the reading of a connection that goes on, and puts that on the record.
func (c *Conversation) Abandon(now time.Time, reason string) {
	c.end(now, NotRead, "its answer was not read")
	c.notRead(reason)
}

func (c *Conversation) notRead(reason string) {
	r := c.like
	r.Time, r.Code, r.Reason = c.now, NotRead, reason
	c.Report(r.Redacted(c.Redact()))
}

func (c *Conversation) pop() {
	c.report(c.open[0])
	c.open[0], c.open = nil, c.open[1:]
	c.waiting.Add(-1)
}

func (c *Conversation) report(e *entry) {
	if e.reported || e.doubtful && e.Status == 0 {
		return
	}
	e.reported = true
	redact := c.Redact()
	if e.Sent, e.Answer = e.sent.Text(redact), e.answer.Text(redact); e.Status > 0 {
		e.Took = max(c.now.Sub(e.Time), time.Microsecond)
	}
	c.Report(e.Redacted(redact))
}
