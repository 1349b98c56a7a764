package scope

import (
	"net/url"
	"slices"
	"strings"
)

var webSchemes = []string{"http", "https", "ws", "wss"}

// readURL gives a target that is written as a URL the path that it names. Its
// other keys have been read.
func (p *parser) readURL(e *Entry, kind, text string) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return // a host and a port
	}
	means := quote(text) + " means " + e.Host + " on TCP port " + e.Ports.String()
	if strings.Trim(u.Path, "/") == "" && u.RawQuery == "" {
		p.notice(e.Line, means, "")
		return
	}
	if kind == "exclusion" {
		p.notice(e.Line, means+", whole: a path alone cannot be excluded", "")
		return
	}

	path, plain := plainPath(u.EscapedPath())
	whole := "write " + u.Scheme + "://" + u.Host + " for the whole port"
	folder, _, _ := strings.Cut(u.Path, "*")
	limited := ", or {host: " + e.Host + ", ports: [" + e.Ports.String() + "], paths: [/" + strings.TrimPrefix(folder, "/") + "]} for what is under the path"
	refuse := func(why, fix string) {
		p.scope.unenforceable.add(e.Line, "the path of "+quote(text)+" cannot be enforced: "+why, fix)
	}
	switch {
	case kind != "target" || !slices.Contains(webSchemes, u.Scheme):
		refuse("only a web target has paths", whole)
	case !e.IsName():
		refuse("the proxy goes by names", whole+", or "+u.Scheme+"://NAME"+u.EscapedPath()+" with the site's name for what is under the path")
	case len(e.Paths) > 0:
		refuse("the entry has paths too", "write the host as "+u.Scheme+"://"+u.Host+", and every path under paths")
	case u.RawQuery != "" || !plain || strings.Contains(path, "*"):
		refuse("a path prefix has no star, query or ..", whole+limited)
	default:
		e.Paths, e.pathInURL = []string{path}, true
		p.notice(e.Line, means+", through the proxy and only under "+path, whole)
	}
}

// ParseTarget is ParseEntry for a target, which keeps the path of a URL.
func ParseTarget(text string) (Entry, error) {
	e, err := ParseEntry(text)
	if err != nil {
		return e, err
	}
	p := parser{scope: &Scope{}}
	p.readURL(&e, "target", trim(text))
	if refused := p.scope.unenforceable; len(refused) > 0 {
		return Entry{}, &flaw{refused[0].Cause, refused[0].Fix}
	}
	return e, nil
}

// Unenforceable returns the entries that say more than can be enforced. Such a
// scope is not admitted. It parses, since the first release stored some.
func (s *Scope) Unenforceable() Problems { return s.unenforceable }

// WithoutURLPaths returns a parsed file as the first release read it, where a
// URL opens its whole port. What was sent under that reading is judged by it.
func (s *Scope) WithoutURLPaths() *Scope {
	if !slices.ContainsFunc(s.Targets, func(e Entry) bool { return e.pathInURL }) {
		return s
	}
	d := *s
	d.Targets = slices.Clone(s.Targets)
	for i := range d.Targets {
		if e := &d.Targets[i]; e.pathInURL {
			e.Paths, e.pathInURL = nil, false
		}
	}
	d.compile() // its tables of addresses are those of s, which fitted
	return &d
}
