package scope

import (
	"net/textproto"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"
)

// A Header is the HTTP header by which a target can tell the test's requests.
// The zero Header is none.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// String returns the header as a request has it, or nothing.
func (h Header) String() string {
	if h.Name == "" {
		return ""
	}
	return h.Name + ": " + h.Value
}

// In reports whether one of a request's values for the header identifies the test.
func (h Header) In(values []string) bool {
	return h.Name != "" && slices.ContainsFunc(values, func(v string) bool { return strings.Contains(v, h.Value) })
}

// Extends reports whether the value goes at the end of the one that a request
// has. A request may have only one User-Agent.
func (h Header) Extends() bool { return strings.EqualFold(h.Name, "User-Agent") }

// meaningful are the headers that would change where a request goes, where it ends, or whose it is.
var meaningful = []string{
	"Authorization", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "Cookie", "Expect", "Host", "Keep-Alive",
	"Proxy-Authorization", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	"X-Http-Method", "X-Http-Method-Override", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url",
}

// header reads "NAME: VALUE", or the mapping that YAML makes of that without quotes.
func (p *parser) header(n *yaml.Node) Header {
	const example = `write one header, as in header: "X-Bug-Bounty: SOW-114"`
	var name, value string
	switch {
	case n == nil || isNull(n):
		return Header{}
	case n.Kind == yaml.MappingNode && len(n.Content) == 2:
		name, value = n.Content[0].Value, p.text(n.Content[1], "the header's value", 500)
	case n.Kind == yaml.ScalarNode:
		name, value, _ = strings.Cut(p.text(n, "header", 500), ":")
	}
	h := Header{trim(name), trim(value)}
	switch {
	case h.Value == "" || !httpguts.ValidHeaderFieldName(h.Name):
		p.refuse(n, "header is not one name with a value", example)
	case strings.ContainsFunc(h.Value, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"'\`, r) }):
		p.refuse(n, "the header's value is "+quote(h.Value), "keep to printable ASCII, without quotes or backslashes, which tools and logs would change")
	case slices.Contains(meaningful, textproto.CanonicalMIMEHeaderKey(h.Name)):
		p.refuse(n, "the header "+h.Name+" would change what a request means", example)
	}
	return h
}
