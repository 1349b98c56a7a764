package scope

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Proxied returns the entries that need the proxy: tool sources, services, and targets
// with shared, methods, paths or requests_per_second, or given to ByName.
func (s *Scope) Proxied() []Entry {
	entries := s.Aside()
	for i := range s.Targets {
		if s.Targets[i].Proxied() {
			entries = append(entries, s.Targets[i])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		for _, e := range s.match(name).proxied {
			entries = append(entries, *e)
		}
	}
	for _, other := range s.narrower {
		entries = append(entries, other.Proxied()...)
	}
	return entries
}

// Aside returns the hosts that are no targets: the tool sources and the services.
func (s *Scope) Aside() []Entry { return slices.Concat(s.ToolSources, s.Services) }

// DecideProxy says whether the proxy may connect to d.Name on d.Port, by TCP.
// It allows only names that are behind the proxy. Ask before resolving the
// name, and again with d.Addr set to each address that it resolved to.
func (s *Scope) DecideProxy(d Dest) Decision {
	return s.throughProxy(d, func(r *rule, _ match) Decision { return proxyDecision(r) })
}

// A Request is an HTTP request that the proxy has read.
type Request struct {
	// Name and Port are those of the connection. The proxy must itself refuse
	// a Host header that names another.
	Name   string
	Port   uint16
	Method string
	// Path is as it was sent, still percent-encoded. A query is ignored.
	Path string
}

// DecideRequest is DecideProxy, and also judges the method and the path. A tool
// source takes GET, HEAD, and a POST to git-upload-pack, whose body the proxy
// must bound.
func (s *Scope) DecideRequest(req Request) Decision {
	return s.throughProxy(Dest{Name: req.Name, Proto: TCP, Port: req.Port}, func(r *rule, m match) Decision {
		switch r.code {
		case CodeToolSource:
			return req.toToolSource(r)
		case CodeService:
			return proxyDecision(r)
		}
		var refusal Decision
		for _, e := range m.proxied {
			if !e.Ports.Contains(TCP, req.Port) {
				continue
			}
			d := req.toTarget(e)
			if d.Allowed {
				return d
			}
			// An entry that has the path says more than one that has not.
			if refusal.Code != CodeMethod {
				refusal = d
			}
		}
		return refusal
	})
}

// throughProxy allows d if this scope and each narrower one does, and at least
// one of them sends it through the proxy, where decide has the last word.
func (s *Scope) throughProxy(d Dest, decide func(*rule, match) Decision) Decision {
	out := s.withNarrower(func(each *Scope) Decision {
		m := each.match(d.Name)
		ss := each.ownNameSpans(m)
		if d.Addr.IsValid() {
			ss = s.answerSpans(ss, d.Addr)
		}
		r := ss.find(serviceOf(d.Proto, d.Port))
		if r == nil || r.code != CodeProxyOnly && !r.code.Aside() {
			return r.decision()
		}
		return decide(r, m)
	})
	if out.Allowed && !out.Proxy {
		return Decision{Code: CodeNotInScope, Line: out.Line, Entry: out.Entry, Reason: out.Entry + " is reached directly, not through the proxy"}
	}
	return out
}

func (s *Scope) withNarrower(decide func(*Scope) Decision) Decision {
	d := decide(s)
	for _, other := range s.narrower {
		if !d.Allowed {
			break
		}
		o := other.withNarrower(decide)
		if !o.Allowed {
			return o.ofNarrower()
		}
		if o.Code != d.Code {
			return Decision{Code: CodeNotInScope, Reason: "the two scopes differ on whether it is a target, a tool source or a service"}
		}
		d.Proxy = d.Proxy || o.Proxy
		d.RequestsPerSecond = lower(d.RequestsPerSecond, o.RequestsPerSecond)
	}
	return d
}

// proxyDecision turns a rule that shuts the direct way into leave for the proxy.
func proxyDecision(r *rule) Decision {
	d := r.decision()
	d.Allowed, d.Proxy = true, true
	d.RequestsPerSecond = r.entry.RequestsPerSecond
	if r.code == CodeProxyOnly {
		d.Code = CodeTarget
	}
	return d
}

func refuseRequest(e *Entry, code Code, reason string) Decision {
	return Decision{Code: code, Line: e.Line, Entry: e.Host, Reason: reason}
}

func (req Request) toToolSource(r *rule) Decision {
	path, ok := plainPath(req.Path)
	if req.Method == "GET" || req.Method == "HEAD" || req.Method == "POST" && ok && strings.HasSuffix(path, "/git-upload-pack") {
		return proxyDecision(r)
	}
	return refuseRequest(r.entry, CodeMethod, r.entry.Host+" is a tool source, which takes only GET, HEAD and git's fetch, not "+quote(req.Method))
}

func (req Request) toTarget(e *Entry) Decision {
	if len(e.Paths) > 0 {
		path, ok := plainPath(req.Path)
		if !ok {
			return refuseRequest(e, CodePath, "servers disagree on where the path "+quote(req.Path)+" leads, and "+e.Host+" is limited to some paths")
		}
		if !slices.ContainsFunc(e.Paths, func(prefix string) bool { return under(path, prefix) }) {
			return refuseRequest(e, CodePath, e.Host+" allows only paths under "+strings.Join(e.Paths, ", ")+", not "+quote(path))
		}
	}
	if len(e.Methods) > 0 && !slices.Contains(e.Methods, req.Method) {
		return refuseRequest(e, CodeMethod, e.Host+" allows only "+strings.Join(e.Methods, ", ")+", not "+quote(req.Method))
	}
	return proxyDecision(&rule{code: CodeProxyOnly, entry: e})
}

// under matches whole segments: /v2 covers /v2 and /v2/users, but not /v2beta.
func under(path, prefix string) bool {
	rest, ok := strings.CutPrefix(path, prefix)
	return ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(prefix, "/"))
}

// plainPath decodes a path. It reports false for one that some server would
// take out of the folder that it seems to be in. Such a path is refused and not
// cleaned, since the server would clean it in a way of its own.
func plainPath(raw string) (string, bool) {
	raw, _, _ = strings.Cut(raw, "?")
	path, err := url.PathUnescape(raw)
	if err != nil || len(raw) > 8192 || !strings.HasPrefix(raw, "/") || strings.Contains(raw, "#") {
		return "", false
	}
	// A chain of servers may decode more than once.
	for decoded, depth := path, 0; depth < 4; depth++ {
		if climbs(decoded) {
			break
		}
		again := unescapeLoosely(decoded)
		if again == decoded {
			return path, true
		}
		decoded = again
	}
	return "", false
}

// climbs reports whether a decoded path has what some server takes for "..".
func climbs(path string) bool {
	// Overlong UTF-8, full-width forms and %u escapes have all been read as dots.
	if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) ||
		strings.ContainsAny(path, "\\\u2024\u2025\ufe52\uff0e\uff0f\uff3c") || strings.Contains(strings.ToLower(path), "%u") {
		return true
	}
	for segment := range strings.SplitSeq(path, "/") {
		if i := strings.IndexAny(segment, ";?#"); i >= 0 {
			segment = segment[:i]
		}
		if strings.Contains(segment, "..") && strings.Trim(segment, ". ") == "" {
			return true
		}
	}
	return false
}

// unescapeLoosely decodes the valid escapes of s and keeps the others.
func unescapeLoosely(s string) string {
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if c, err := url.PathUnescape(s[i : i+3]); err == nil {
				b.WriteString(c)
				i += 2
				continue
			}
		}
		b.WriteByte(s[i])
	}
	return b.String()
}
