package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"engage/egress/internal/exchange"
	"engage/scope"
)

// A Refusal is why a request is not sent.
type Refusal struct {
	Code, Reason string
	Line         int
	// status is 403 by default, and 429 makes the verdict Throttled.
	status int
	retry  time.Duration
}

func (r *Refusal) Error() string { return r.Reason }

// Refuse returns the refusal for a decision that denies.
func Refuse(d scope.Decision) *Refusal {
	return &Refusal{Code: string(d.Code), Reason: d.Reason, Line: d.Line}
}

func refuse(code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Reason: fmt.Sprintf(format, args...)}
}

func busy(what string) *Refusal {
	return &Refusal{Code: "busy", Reason: "the guest has too many " + what, status: http.StatusTooManyRequests, retry: time.Second}
}

// A flight is a request from when it is read until it has been answered.
type flight struct {
	p       *Proxy
	terms   *Terms
	w       http.ResponseWriter
	in, out *http.Request
	request scope.Request
	cancel  context.CancelFunc
	record  exchange.Request
	notes   notes
	// conceal says that the answer may hold a brokered value.
	conceal bool
	// key is what the exchange is recorded under, if it is.
	key string
	// buffered is its part of Proxy.buffered.
	buffered int64
}

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(peerKey{}).(*peer)
	c.asked.Store(true)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	f := &flight{p: p, w: w, in: r, out: r.Clone(ctx), cancel: cancel}
	err := f.address(c)

	// The terms are read once Set can find the flight, so that no change passes it by.
	p.mu.Lock()
	if p.ctx.Err() != nil {
		p.mu.Unlock()
		panic(http.ErrAbortHandler)
	}
	p.guests.Add(1) // in HTTP/2 a request can outlast its connection
	if p.flights[f], f.terms = true, p.terms.Load(); len(p.flights) > maxFlights && err == nil {
		err = busy("requests under way")
	}
	p.mu.Unlock()
	defer p.guests.Done()
	defer func() {
		p.buffered.Add(-f.buffered)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.flights, f)
	}()

	if err == nil {
		err = f.serve()
	}
	if err != nil {
		f.fail(err)
	}
}

// address says where the request is to go. The port and the scheme are the
// connection's, whatever the request claims.
func (f *flight) address(c *peer) error {
	in := f.in
	target := &url.URL{Scheme: "http", Path: in.URL.Path, RawPath: in.URL.RawPath, RawQuery: in.URL.RawQuery, ForceQuery: in.URL.ForceQuery}
	usual := "80"
	if c.tls {
		target.Scheme, usual = "https", "443"
	}
	claimed, port := url.URL{Host: in.Host}, strconv.Itoa(int(c.port))
	name, named := scope.NormalName(claimed.Hostname())
	if target.Host = name; port != usual {
		target.Host += ":" + port
	}
	f.out.URL, f.out.Host, f.out.RequestURI = target, target.Host, ""
	f.request = scope.Request{Name: name, Port: c.port, Method: in.Method, Path: target.RequestURI()}
	f.record = exchange.Request{Time: time.Now(), Name: name, Port: c.port, TLS: c.tls, Method: in.Method, Path: f.request.Path}
	switch {
	case in.Method == http.MethodConnect || in.URL.Opaque != "":
		return refuse("protocol", "the proxy is transparent, and takes no CONNECT; connect to the name itself")
	case !named:
		f.record.Name = c.name
		return refuse("host_mismatch", "the Host header must hold the name of a host")
	case c.tls && name != c.name:
		return refuse("host_mismatch", "the Host header says %s, and the TLS handshake said %s", name, c.name)
	case claimed.Port() != "" && claimed.Port() != port:
		return refuse("host_mismatch", "the Host header names another port than the connection's, %s", port)
	}
	return nil
}

// serve answers the request, or returns why it has not.
func (f *flight) serve() error {
	t := f.terms
	d, err := f.checkScope()
	if err != nil {
		return err
	}
	f.record.Code, f.record.Reason, f.record.Line = string(d.Code), "", d.Line
	f.noteKind(d.Code)
	dropHopHeaders(f.out.Header)
	f.identify(d.Code)
	if t.Replay != nil {
		return f.replay()
	}
	if err := t.spend(d.Code, 0); err != nil {
		return err
	}
	if f.record.ToolSource {
		err = f.boundFetch()
	} else if t.Record != nil && !f.record.Service {
		err = f.prepareRecording()
	}
	if err != nil {
		return err
	}
	f.noteRequest()
	if err := f.broker(); err != nil {
		return err
	}
	if wait := t.Meters.admit(d.Entry, d.RequestsPerSecond*t.Share, time.Now()); wait > 0 {
		return &Refusal{
			Code: "requests_per_second", Line: d.Line, status: http.StatusTooManyRequests, retry: wait,
			Reason: fmt.Sprintf("%s takes %v requests a second", d.Entry, d.RequestsPerSecond),
		}
	}
	return f.forward()
}

func (f *flight) noteKind(kind scope.Code) {
	f.record.ToolSource, f.record.Service = kind == scope.CodeToolSource, kind == scope.CodeService
}

// identify gives a request to a target the scope's header. Other hosts have no business knowing of the test.
func (f *flight) identify(kind scope.Code) {
	h, out := f.terms.Scope.Header, f.out.Header
	name := http.CanonicalHeaderKey(h.Name)
	switch has := h.In(out[name]); {
	case h.Name == "" || f.terms.Replay != nil:
		return
	case kind.Aside() && has:
		delete(out, name)
	case kind.Aside() || has:
	case h.Extends():
		out.Set(name, strings.TrimSpace(out.Get(name)+" "+h.Value))
	default:
		out.Add(name, h.Value)
	}
	f.record.Identified = !kind.Aside()
}

// checkScope puts the request to the scope, and also each one that a common
// framework would take it for.
func (f *flight) checkScope() (scope.Decision, error) {
	d := f.decide(f.request)
	if !d.Allowed {
		f.noteKind(f.terms.Scope.Lookup(f.request.Name).Code)
		return d, Refuse(d)
	}
	for header, values := range f.in.Header {
		for _, value := range values {
			other := f.request
			switch header {
			case "X-Http-Method-Override", "X-Http-Method", "X-Method-Override":
				other.Method = value
			case "X-Original-Url", "X-Rewrite-Url":
				other.Path = value
			default:
				continue
			}
			if o := f.decide(other); !o.Allowed {
				o.Reason += ", as " + header + " has it"
				return d, Refuse(o)
			}
		}
	}
	return d, nil
}

// decide words a refusal from the redacted request: a reason quotes only the
// start of a path, and so might quote part of a secret.
func (f *flight) decide(r scope.Request) scope.Decision {
	d := f.terms.Scope.DecideRequest(r)
	if !d.Allowed {
		r.Method, r.Path = f.terms.Redact.Text(r.Method), f.terms.Redact.Text(r.Path)
		if redacted := f.terms.Scope.DecideRequest(r); !redacted.Allowed {
			d.Reason = redacted.Reason
		}
	}
	return d
}

// fail tells the guest, in a line of text, why it gets no answer from the server.
func (f *flight) fail(err error) {
	r := &f.record
	r.Verdict, r.Status, r.Reason = exchange.Allowed, http.StatusBadGateway, err.Error()
	text := "engage's proxy got no answer from " + r.Name
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		r.Verdict, r.Status, r.Code, r.Line, r.Reason = exchange.Blocked, http.StatusForbidden, refusal.Code, refusal.Line, refusal.Reason
		if refusal.status != 0 {
			r.Status = refusal.status
		}
		if r.Status == http.StatusTooManyRequests {
			r.Verdict = exchange.Throttled
		}
		if refusal.retry > 0 {
			f.w.Header().Set("Retry-After", strconv.Itoa(int(refusal.retry/time.Second)+1))
		}
		f.w.Header().Set("Engage-Refused", r.Code)
		if text = "engage refused this request"; r.Line > 0 {
			text += fmt.Sprintf(" (line %d of the scope)", r.Line)
		}
	} else {
		r.Code = exchange.NoAnswer
	}
	r.Identified = r.Identified && r.Address.IsValid()
	r.Sent, _ = f.notes.texts(f.terms.Redact)
	f.p.report(f.terms, *r)

	// A client that is still sending would see a reset, and not the reason.
	_ = http.NewResponseController(f.w).SetReadDeadline(time.Now().Add(5 * time.Second))
	if f.in.ProtoMajor == 1 {
		if f.in.Header.Get("Expect") == "" {
			_, _ = io.CopyN(io.Discard, f.in.Body, 16<<20)
		}
		f.w.Header().Set("Connection", "close")
	}
	// An error may quote what the server sent.
	http.Error(f.w, f.terms.Conceal.Text(text+": "+r.Reason), r.Status)
}
