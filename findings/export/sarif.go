package export

import (
	"cmp"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"engage/findings"
)

// An object is a piece of SARIF, whose many small types are each used once here.
type object = map[string]any

// sarifRatings holds each severity's level, and a score in its CVSS band for
// the viewers that rate by "security-severity".
var sarifRatings = map[findings.Severity]struct {
	level string
	score float64
}{
	findings.Info:     {"none", 0},
	findings.Low:      {"note", 2},
	findings.Medium:   {"warning", 5.5},
	findings.High:     {"error", 8},
	findings.Critical: {"error", 9.5},
}

func writeSARIF(w io.Writer, records []Record) error {
	rules, results := []object{}, []object{}
	// Viewers take title and severity from the rule, so findings share one only
	// if they agree on both.
	type ruleKey struct {
		id, title string
		severity  findings.Severity
	}
	indexes, taken := map[ruleKey]int{}, map[string]bool{}
	for _, r := range records {
		id := cmp.Or(r.Tool, "engage") + "." + cmp.Or(r.Check, "finding")
		key := ruleKey{id, r.Title, r.Severity}
		if _, ok := indexes[key]; !ok {
			for taken[id] {
				id += "." + strconv.Itoa(len(rules))
			}
			indexes[key], taken[id] = len(rules), true
			rules = append(rules, sarifRule(id, r))
		}
		result := sarifResult(r)
		result["ruleId"], result["ruleIndex"] = rules[indexes[key]]["id"], indexes[key]
		results = append(results, result)
	}
	return encode(w, object{
		"$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
		"version": "2.1.0",
		"runs":    []object{{"tool": object{"driver": object{"name": "engage", "rules": rules}}, "results": results}},
	})
}

func sarifRule(id string, r Record) object {
	rating := sarifRatings[r.Severity]
	rule := object{
		"id":                   id,
		"shortDescription":     sarifText(r.Title),
		"fullDescription":      sarifText(cmp.Or(strings.TrimSpace(r.Description+"\n\n"+r.Impact), r.Title)),
		"defaultConfiguration": object{"level": rating.level},
		"properties": object{
			"security-severity": strconv.FormatFloat(rating.score, 'f', 1, 64),
			"tags":              slices.Concat([]string{"security"}, r.CVEs, r.CWEs),
		},
	}
	if help := strings.TrimSpace(r.Remediation + "\n\n" + strings.Join(r.References, "\n")); help != "" {
		rule["help"] = sarifText(help)
	}
	return rule
}

func sarifResult(r Record) object {
	message := r.Title
	if where := r.Endpoint(); where != "" {
		message += " on " + where
	}
	var locations []object
	for _, p := range r.places() {
		locations = append(locations, object{"physicalLocation": sarifLocation(p)})
	}
	result := object{
		"level":        sarifRatings[r.Severity].level,
		"message":      sarifText(strings.TrimSpace(message + "\n\n" + r.Evidence)),
		"fingerprints": object{"engage/v1": r.Key()},
		"properties":   object{"engage": r},
		"locations":    locations,
		// Either every result of a run has this, or none may.
		"suppressions": []object{},
	}
	if r.Severity == findings.Info {
		result["kind"] = "informational"
	}
	switch r.Status {
	case FalsePositive, Accepted:
		result["suppressions"] = []object{{"kind": "external", "status": "accepted", "justification": string(r.Status)}}
	case Fixed:
		result["kind"], result["level"] = "pass", "none"
	}
	return result
}

// In SARIF's plain text, brackets make a link and braces a placeholder.
var sarifEscapes = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func sarifText(s string) object { return object{"text": sarifEscapes.Replace(s)} }

// sarifLocation spells a finding's place as a relative path, HOST/PORT/PATH.
// GitHub refuses a whole file for one URI with a scheme other than its
// checkout's, or for one result without a location.
func sarifLocation(f findings.Place) object {
	place, line := networkPath(f), 0
	if place == "" {
		place, line = splitLine(cmp.Or(f.Location, "engagement"))
	}
	if strings.HasPrefix(place, "//") {
		place = "/" + strings.TrimLeft(place, "/") // or it would name a host
	}
	location := object{"artifactLocation": object{"uri": (&url.URL{Path: place}).String()}}
	if line > 0 {
		location["region"] = object{"startLine": line}
	}
	return location
}

// networkPath returns "" for a finding that is on no host.
func networkPath(f findings.Place) string {
	place := cmp.Or(plainHost.FindString(f.Hostname), f.Address)
	if place == "" {
		return ""
	}
	if f.Port != 0 {
		place += "/" + strconv.Itoa(f.Port)
	}
	if f.Protocol == "udp" || f.Protocol == "sctp" {
		place += "-" + f.Protocol
	}
	m := webPath.FindStringSubmatch(f.Location)
	if m == nil || m[2] == "" {
		return place
	}
	if path, err := url.PathUnescape(m[2]); err == nil {
		return place + "/" + path
	}
	return place + "/" + m[2]
}
