package scope

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// keys lists the keys of each kind of mapping. The JSON Schema is tested
// against it.
var keys = map[string][]string{
	"scope": {
		"version", "name", "authorization", "follows", "objective", "window", "targets", "exclude", "tool_sources",
		"services", "tool_uplink", "header", "dns", "limits", "uplink", "isolation", "toolkit", "agent_impact", "plan",
	},
	"authorization":     {"client", "reference", "contact"},
	"window":            {"start", "end", "timezone", "hours", "blackouts"},
	"blackout":          {"start", "end"},
	"target":            {"host", "ports", "reason", "approval", "no_address", "wide", "metadata", "shared", "methods", "paths", "requests_per_second", "watch", "packets_per_second", "critical"},
	"exclusion":         {"host", "ports", "reason", "no_address"},
	"tool source":       {"host", "ports", "reason"},
	"service":           {"host", "ports", "reason"},
	"network":           {"host", "reason", "wide"},
	"dns":               {"zones", "networks"},
	"limits":            limitKeys(""),
	"limits.per_target": limitKeys("per_target."),
	"step":              {"name", "run", "each", "discover", "nmap", "checks", "toolkit", "timeout"},
	"discover":          {"ports"},
	"nmap":              {"targets", "ports", "udp", "services", "scripts", "silent"},
}

// sections are the mappings that a file has once, with the prefix under which
// Scope.Line knows their keys.
var sections = map[string]string{
	"scope": "", "authorization": "authorization.", "window": "window.", "dns": "dns.",
	"limits": "limits.", "limits.per_target": "limits.per_target.",
}

// fields returns the values of a mapping by key. It refuses a key that is
// unknown or repeated, since either would drop a clause without a word.
func (p *parser) fields(n *yaml.Node, kind string) map[string]*yaml.Node {
	if n == nil || isNull(n) {
		return nil
	}
	known := keys[kind]
	if n.Kind != yaml.MappingNode {
		p.refuse(n, "the "+kind+" is not a set of keys and values", "write its keys, each with a colon and a space: "+strings.Join(known, ", "))
		return nil
	}
	found := make(map[string]*yaml.Node, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		key := trim(pair[0].Value)
		switch {
		case !slices.Contains(known, key):
			p.refuse(pair[0], "unknown key "+quote(key)+" in the "+kind, suggestKey(key, known))
		case found[key] != nil:
			p.refuse(pair[0], fmt.Sprintf("the key %s is repeated; it is also at line %d", key, found[key].Line), "merge the two")
		default:
			found[key] = pair[1]
			if prefix, ok := sections[kind]; ok {
				p.scope.lines[prefix+key] = pair[0].Line
			}
		}
	}
	return found
}

func suggestKey(key string, known []string) string {
	if _, f := parseHost(key + ":"); f == nil {
		return "put an address that ends in a colon in quotes"
	}
	if _, f := parseHost(key); f == nil && slices.Contains(known, "host") {
		return "write it as {host: " + key + ", ports: [...]}"
	}
	best, distance := "", 3
	for _, k := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(key[:min(len(key), 40)]), k); d < distance {
			best, distance = k, d
		}
	}
	if best != "" {
		return "did you mean " + best + "?"
	}
	return "the keys here are " + strings.Join(known, ", ")
}

// require refuses a mapping that lacks one of the keys.
func (p *parser) require(n *yaml.Node, found map[string]*yaml.Node, what string, names ...string) bool {
	ok := true
	for _, key := range names {
		if found[key] == nil {
			p.refuse(n, what+" has no "+key, "add the key "+key)
			ok = false
		}
	}
	return ok
}

// list returns the items of a list. One value alone is a list of one.
func (p *parser) list(n *yaml.Node, key string, most int) []*yaml.Node {
	switch {
	case n == nil || isNull(n):
		return nil
	case n.Kind != yaml.SequenceNode:
		return []*yaml.Node{n}
	case len(n.Content) > most:
		p.refuse(n, fmt.Sprintf("%s has %d items, and the limit is %d", key, len(n.Content), most), "merge some, or split the engagement")
		return nil
	}
	return n.Content
}

// filledList is list for a key whose absence means "all". Left empty, it could
// mean all or none.
func (p *parser) filledList(n *yaml.Node, key string, most int) []*yaml.Node {
	if n != nil && (isNull(n) || n.Kind == yaml.SequenceNode && len(n.Content) == 0) {
		p.refuse(n, key+" is empty, which could mean all or none", "list some, or remove the key")
	}
	return p.list(n, key, most)
}

// prose returns a value as it was written: YAML's guesses at numbers, dates and
// booleans play no part. It is empty if the key is absent or refused.
func (p *parser) prose(n *yaml.Node, key string, most int) string {
	if n == nil {
		return ""
	}
	text := trim(n.Value)
	switch {
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		p.refuse(n, "YAML takes "+quote(n.Tag)+" for a tag", "remove it; to leave a host out, list it under exclude")
	case n.Kind != yaml.ScalarNode:
		p.refuse(n, key+" is a list or a mapping, where one value belongs", "write one value, in quotes if it has brackets or a colon")
	case text == "" || isNull(n):
		p.refuse(n, key+" is empty", "give it a value, or remove it")
	case len(text) > most:
		p.refuse(n, fmt.Sprintf("%s is longer than %d bytes", key, most), "shorten it")
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }):
		p.refuse(n, key+" has a control character", "remove it")
	default:
		return text
	}
	return ""
}

// text is prose on one line.
func (p *parser) text(n *yaml.Node, key string, most int) string {
	return strings.ReplaceAll(p.prose(n, key, most), "\n", " ")
}

// identifiers end up in paths, subjects and command lines.
var identifier = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func (p *parser) identifier(n *yaml.Node, key string) string {
	text := p.text(n, key, 200)
	if text != "" && !identifier.MatchString(text) {
		p.refuse(n, quote(text)+" cannot be used as "+key, "use up to 63 letters, digits, dots, hyphens and underscores, and start with a letter or digit")
		return ""
	}
	return text
}

func (p *parser) flag(n *yaml.Node, key string) bool {
	value, ok := parseFlag(p.text(n, key, 200))
	if !ok {
		p.refuse(n, key+" is "+quote(n.Value), "write true or false")
	}
	return value
}

func parseFlag(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off", "":
		return false, true
	}
	return false, false
}

// ports reads a list of ports, or returns nil if the key is absent.
func (p *parser) ports(n *yaml.Node, key string, bare Proto) Ports {
	var all Ports
	for _, item := range p.filledList(n, key, 1<<17) {
		if text := p.text(item, key, 1<<20); text != "" {
			ports, f := parsePorts(text, bare)
			p.flawed(item, f)
			all = append(all, ports...)
		}
	}
	return all.merged()
}
