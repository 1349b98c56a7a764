package draft

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"engage/scope"
)

// A burpRule has a prefix in Burp's simple mode, and patterns in its advanced one.
type burpRule struct {
	Enabled    *bool  `json:"enabled"`
	Prefix     string `json:"prefix"`
	Subdomains bool   `json:"include_subdomains"`
	Host       string `json:"host"`
	Port       string `json:"port"`
	File       string `json:"file"`
}

// burp reads the target.scope of Burp's project settings.
func (r *reader) burp(text string) {
	var file struct {
		Target struct {
			Scope *struct{ Include, Exclude []json.RawMessage }
		}
	}
	lineAt := func(offset int) int { return 1 + strings.Count(text[:max(0, min(offset, len(text)))], "\n") }
	err := json.Unmarshal([]byte(text), &file)
	var syntax *json.SyntaxError
	if errors.As(err, &syntax) {
		r.fail(lineAt(int(syntax.Offset)), "the file is not valid JSON: "+err.Error(), "export it from Burp again")
		return
	}
	if err != nil || file.Target.Scope == nil {
		r.fail(1, "the file is JSON, but has no target.scope as Burp writes it", "in Burp, save the settings of Target > Scope")
		return
	}
	// JSON keeps the last of a repeated key, which would drop exclusions.
	if found := burpExclude.FindAllStringIndex(text, 2); len(found) > 1 {
		r.fail(lineAt(found[1][0]), "the key exclude is repeated", "merge the two, or save only the settings of Target > Scope")
		return
	}
	read := func(key string, rules []json.RawMessage, excluded bool) {
		offset := max(0, strings.Index(text, `"`+key+`"`))
		line := lineAt(offset)
		for _, raw := range rules {
			skip := max(0, strings.Index(text[offset:], string(raw)))
			line, offset = line+strings.Count(text[offset:offset+skip], "\n"), offset+skip
			r.burpRule(line, raw, excluded)
			line, offset = line+strings.Count(string(raw), "\n"), min(offset+len(raw), len(text))
		}
	}
	read("include", file.Target.Scope.Include, r.opts.Exclusions)
	read("exclude", file.Target.Scope.Exclude, true)
}

func (r *reader) burpRule(line int, raw json.RawMessage, excluded bool) {
	var rule burpRule
	if err := json.Unmarshal(raw, &rule); err != nil {
		r.unusable(line, excluded, errors.New("the rule is not as Burp writes one"))
		return
	}
	if rule.Enabled != nil && !*rule.Enabled {
		r.note(line, "left out: the rule is disabled")
		return
	}
	read := r.burpPatterns
	if rule.Prefix != "" {
		read = r.burpPrefix
	}
	entries, err := read(rule)
	if err == nil && excluded && rule.Prefix == "" {
		err = rule.anchored(entries[0])
	}
	if err != nil {
		r.unusable(line, excluded, err)
		return
	}
	r.keep(line, excluded, entries)
}

var (
	burpExclude = regexp.MustCompile(`"exclude"\s*:`)
	hasPort     = regexp.MustCompile(`^[^/]*:\d+(/|$)`)
	anyLabels   = regexp.MustCompile(`^\.[*+]\\\.`)
	onlyLiteral = regexp.MustCompile(`^(?:[\w/:%~-]|\\?\.|\\[/-])+$`)

	webPorts = scope.Ports{{Proto: scope.TCP, From: 80, To: 80}, {Proto: scope.TCP, From: 443, To: 443}}
)

func (r *reader) burpPrefix(rule burpRule) ([]scope.Entry, error) {
	prefix := tidy(rule.Prefix)
	bare := !strings.Contains(prefix, "://")
	if bare {
		prefix = "https://" + prefix
	}
	entries, err := r.host(prefix)
	if err != nil {
		return nil, err
	}
	if bare && !hasPort.MatchString(tidy(rule.Prefix)) {
		entries[0].Ports = webPorts
	}
	if below := entries[0]; rule.Subdomains && below.IsName() && !below.IsWildcard() {
		below.Host = "*." + below.Host
		entries = append(entries, below)
	}
	return entries, nil
}

// literal returns the text that a pattern spells out, if it is no more than that.
func literal(pattern string) (string, bool) {
	pattern = strings.TrimSuffix(strings.TrimPrefix(pattern, "^"), "$")
	return strings.ReplaceAll(pattern, `\`, ""), onlyLiteral.MatchString(pattern)
}

// anchored refuses a pattern that may match more than it spells out. As a target it
// is read narrowly, but an exclusion would lose those other hosts or ports.
func (rule burpRule) anchored(e scope.Entry) error {
	var patterns []string
	if e.IsName() { // Burp takes an address as it stands
		patterns = append(patterns, rule.Host)
	}
	if rule.Port != "" {
		patterns = append(patterns, rule.Port)
	}
	for _, p := range patterns {
		if !strings.HasSuffix(p, "$") || p[0] != '^' && !anyLabels.MatchString(p) {
			return fmt.Errorf("the pattern %.80q may also match whatever holds that text; put it between ^ and $ if no more is meant", p)
		}
	}
	return nil
}

func (r *reader) burpPatterns(rule burpRule) ([]scope.Entry, error) {
	inexact := func(pattern string) error {
		return fmt.Errorf("the pattern %.80q is more than a scope can say", pattern)
	}
	pattern, wildcard := strings.TrimPrefix(rule.Host, "^"), ""
	if m := anyLabels.FindString(pattern); m != "" {
		pattern, wildcard = pattern[len(m):], "*."
	}
	host, ok := literal(pattern)
	if !ok {
		return nil, inexact(rule.Host)
	}
	e, err := scope.ParseEntry(wildcard + host)
	if err != nil {
		return nil, err
	}
	port, ok := literal(rule.Port)
	if !ok && rule.Port != "" {
		return nil, inexact(rule.Port)
	}
	// With no port Burp means any, but only for the web: so not UDP.
	if err := e.Ports.UnmarshalText([]byte(cmp.Or(port, "tcp"))); err != nil {
		return nil, err
	}
	if file := strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(rule.File, "^"), "$"), ".*"); file != "" && file != "/" {
		path, ok := literal(file)
		if !ok || path[0] != '/' || strings.HasSuffix(rule.File, "$") && !strings.HasSuffix(rule.File, ".*$") {
			path = rule.File
		}
		e.Paths = []string{path}
	}
	return []scope.Entry{e}, nil
}
