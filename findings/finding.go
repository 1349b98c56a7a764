package findings

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Severity says how much a finding matters.
type Severity string

// The severities, from least to most.
const (
	Info     Severity = "info"
	Low      Severity = "low"
	Medium   Severity = "medium"
	High     Severity = "high"
	Critical Severity = "critical"
)

var severities = []Severity{Info, Low, Medium, High, Critical}

// ParseSeverity reads a severity in any case, and by the other names that
// scanners give it.
func ParseSeverity(s string) (Severity, error) {
	name := Severity(strings.ToLower(strings.TrimSpace(s)))
	switch {
	case slices.Contains(severities, name):
		return name, nil
	case name == "informational" || name == "information" || name == "none":
		return Info, nil
	case name == "moderate":
		return Medium, nil
	}
	return "", fmt.Errorf("unknown severity %q: use info, low, medium, high or critical", line(s, maxWord))
}

// Rank orders severities: 0 for info, up to 4 for critical.
func (s Severity) Rank() int { return max(0, slices.Index(severities, s)) }

// rate gives the rating of a CVSS score, by the scale of CVSS 3.
func rate(score float64) Severity {
	switch {
	case score >= 9:
		return Critical
	case score >= 7:
		return High
	case score >= 4:
		return Medium
	case score > 0:
		return Low
	}
	return Info
}

// parseScore reads a CVSS score, and gives 0 for anything else.
func parseScore(s string) float64 {
	word, _, _ := strings.Cut(strings.TrimSpace(s), " ")
	if score, err := strconv.ParseFloat(word, 64); err == nil && score > 0 && score <= 10 {
		return score
	}
	return 0
}

// A Finding is one weakness or observation on one asset.
type Finding struct {
	Title    string   `json:"title"`
	Severity Severity `json:"severity"`
	Asset
	Location string `json:"location,omitempty"` // a URL, or a file and line

	Tool    string `json:"tool,omitempty"`
	Check   string `json:"check,omitempty"`   // the script, template or rule
	Variant string `json:"variant,omitempty"` // which of that check's results this is

	Description string   `json:"description,omitempty"`
	Remediation string   `json:"remediation,omitempty"`
	Evidence    string   `json:"evidence,omitempty"`
	CVSS        float64  `json:"cvss,omitempty"`
	CVEs        []string `json:"cves,omitempty"`
	CWEs        []string `json:"cwes,omitempty"`
	References  []string `json:"references,omitempty"` // http and https URLs only
}

// Key is the finding's identity. It holds the whole asset, so findings on two
// hosts, or on two names of one address, never share a key.
func (f Finding) Key() string {
	f = f.normalIdentity()
	fields := []string{"finding", f.Address, f.Hostname, f.Protocol, strconv.Itoa(f.Port), f.Tool, f.Check, f.Variant, f.Location}
	if f.Check == "" {
		fields = append(fields, f.Title)
	}
	return key(fields...)
}

func (f Finding) normalIdentity() Finding {
	f.Asset = f.normal()
	f.Tool = identifier(strings.ToLower(f.Tool), maxName)
	f.Check = identifier(f.Check, maxName)
	f.Variant = identifier(f.Variant, maxName)
	f.Location = identifier(f.Location, maxURL)
	f.Title = line(cmp.Or(line(f.Title, maxTitle), f.Check, "Untitled finding"), maxTitle)
	return f
}

var (
	cvePattern = regexp.MustCompile(`(?i)\bCVE-\d{4}-\d{4,12}\b`)
	cwePattern = regexp.MustCompile(`(?i)\bCWE-0*([1-9]\d{0,5})\b`)
)

// Normal returns the finding as [Read] would give it: bounded, clean text and
// one spelling of each name. Use it on findings that people and agents write.
func (f Finding) Normal() Finding {
	f = f.normalIdentity()
	if !(f.CVSS > 0 && f.CVSS <= 10) {
		f.CVSS = 0
	}
	severity, err := ParseSeverity(string(f.Severity))
	if err != nil {
		severity = rate(f.CVSS)
	}
	f.Severity = severity
	f.Description = text(f.Description, maxText)
	f.Remediation = text(f.Remediation, maxText)
	f.Evidence = text(f.Evidence, maxEvidence)
	f.CVEs = list(cvePattern.FindAllString(strings.Join(f.CVEs, " "), -1), strings.ToUpper)
	f.CWEs = list(cwePattern.FindAllString(strings.Join(f.CWEs, " "), -1), func(s string) string {
		return "CWE-" + strings.TrimLeft(s[len("CWE-"):], "0")
	})
	f.References = list(f.References, webURL)
	return f
}

// webURL returns s if a page may link to it, and otherwise "". A reference
// such as "javascript:…" would run in the reader's browser.
func webURL(s string) string {
	s = strings.TrimSpace(s)
	u, err := url.Parse(s)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || s != line(s, maxURL) {
		return ""
	}
	return s
}
