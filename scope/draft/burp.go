package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"engage/scope"
	"engage/scope/draft/internal/cells"
	"engage/scope/draft/internal/hosts"
)

// readBurp reads the target.scope of Burp's project settings.
func (im *importer) readBurp(file File, rules []cells.BurpRule) {
	for _, rule := range rules {
		place := Place{File: file.Name, Line: rule.Line}
		im.begin(place, strings.Join(strings.Fields(strings.Join([]string{rule.Prefix, rule.Protocol, rule.Host, rule.Port, rule.File}, " ")), " "))
		stated := im.answers.ofRow(place)
		switch {
		case im.full():
			return
		case stated == ignore:
			im.row().notice("the tester says that the rule is no part of the scope")
		case rule.Disabled:
			im.row().explain("the rule is disabled")
		case rule.Excluded || file.Exclusions || stated == out:
			im.row().explain("an exclude rule")
			im.burpRule(rule, true)
		default:
			im.row().explain("an include rule")
			im.burpRule(rule, false)
		}
	}
}

func (im *importer) burpRule(rule cells.BurpRule, excluded bool) {
	read := burpPatterns
	if rule.Prefix != "" {
		read = burpPrefix
	}
	found, err := read(rule, excluded)
	switch {
	case err != nil && excluded:
		im.questions.add(Question{Place: im.row().Place, Text: "this exclusion cannot be kept: " + err.Error(), Answers: im.answers.forRow(im.row().Place, ignore)})
	case err != nil:
		im.row().notice(err.Error())
	}
	for _, h := range found {
		if excluded {
			im.exclude(h, nil, "")
		} else {
			im.target(h, nil, "")
		}
	}
}

func burpPrefix(rule cells.BurpRule, _ bool) ([]hosts.Host, error) {
	prefix := rule.Prefix
	if !strings.Contains(prefix, "/") {
		prefix += "/"
	}
	h := hosts.Parse(prefix)
	if !rule.Subdomains || len(h.Entries) != 1 || !h.Entries[0].IsName() || h.Entries[0].IsWildcard() {
		return []hosts.Host{h}, nil
	}
	below := h
	below.Entries = []scope.Entry{{Host: "*." + h.Entries[0].Host, Ports: h.Entries[0].Ports}}
	return []hosts.Host{h, below}, nil
}

// burpAddresses matches what Burp takes as it stands, and not as a pattern.
var burpAddresses = regexp.MustCompile(`^\d+\.\d+\.[\d-]+\.[\d-]+(?:/\d+)?$|^[[:xdigit:]]*:[[:xdigit:]:]+(?:/\d+)?$`)

func burpPatterns(rule cells.BurpRule, excluded bool) ([]hosts.Host, error) {
	names := []string{rule.Host}
	if !burpAddresses.MatchString(rule.Host) {
		names = hosts.Globs(rule.Host, excluded)
	}
	ports, ok := burpPorts(rule, excluded)
	if names == nil || !ok || slices.Contains(names, "*") && (!excluded || rule.File != "" || rule.Port != "") {
		return nil, fmt.Errorf("the patterns %s, %s and %s are more than a scope can say", quoted(rule.Host), quoted(rule.Port), quoted(rule.File))
	}
	paths := burpPaths(rule.File)
	var found []hosts.Host
	for _, name := range names {
		for _, path := range paths {
			h := hosts.Parse(name)
			h.Site, h.Path = true, path
			for i := range h.Entries {
				h.Entries[i].Ports = ports
			}
			found = append(found, h)
		}
	}
	return found, nil
}

// burpPorts takes no port for any of TCP's. An exclusion's unclear ports are widened to that.
func burpPorts(rule cells.BurpRule, excluded bool) (ports scope.Ports, ok bool) {
	numbers := hosts.Globs(rule.Port, excluded)
	if rule.Port != "" && !slices.Equal(numbers, []string{"*"}) {
		if ok = ports.UnmarshalText([]byte(strings.Join(numbers, ","))) == nil && ports != nil; ok || !excluded {
			return ports, ok
		}
	}
	return scope.Ports{{Proto: scope.TCP, From: 0, To: 65535}}, true
}

// burpPaths returns prefixes. A pattern that is no list of them stays as it is, so
// that it is left out as a target and widened as an exclusion.
func burpPaths(pattern string) []string {
	globs := hosts.Globs(pattern, true)
	for i, glob := range globs {
		prefix, open := strings.CutSuffix(glob, "*")
		switch {
		case pattern == "" || glob == "*" || glob == "/*":
			return []string{""}
		case !open || !strings.HasPrefix(prefix, "/"):
			return []string{"*" + pattern}
		}
		globs[i] = prefix
	}
	if globs == nil {
		return []string{"*" + pattern}
	}
	return globs
}
