package findings

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"engage/findings/internal/bound"
	"engage/internal/safe"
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
	return "", fmt.Errorf("unknown severity %q: use info, low, medium, high or critical", bound.Line(s, bound.Word))
}

// Rank orders severities: 0 for info, up to 4 for critical.
func (s Severity) Rank() int { return max(0, slices.Index(severities, s)) }

// Rate gives the rating of a CVSS score, by the scale of CVSS 3.
func Rate(score float64) Severity {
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
	Impact      string   `json:"impact,omitempty"`
	Steps       string   `json:"steps,omitempty"` // how to reproduce it
	Remediation string   `json:"remediation,omitempty"`
	Evidence    string   `json:"evidence,omitempty"`
	CVSS        float64  `json:"cvss,omitempty"`
	CVSSVector  string   `json:"cvss_vector,omitempty"`
	CVEs        []string `json:"cves,omitempty"`
	CWEs        []string `json:"cwes,omitempty"`
	References  []string `json:"references,omitempty"` // http and https URLs only

	// Weakness is engage's own name for a weakness that several tools report, such as "tls-1.0".
	Weakness    string       `json:"weakness,omitempty"`
	Suppression *Suppression `json:"suppression,omitempty"`

	// Seen is when the scan saw it, or zero if the report does not say.
	Seen time.Time `json:"-"`
	// FormerKey is the key under which engage 0.1 stored this result, if that was another.
	FormerKey string `json:"-"`
	// Exported is set if the report is engage's own export.
	Exported *Exported `json:"-"`
}

// A Suppression is a report's word that somebody has already judged a finding:
// as an accepted risk, unless FalsePositive is set.
type Suppression struct {
	FalsePositive bool   `json:"false_positive,omitempty"`
	Justification string `json:"justification,omitempty"`
}

// Kind is what two tools' findings must have in common to be one weakness: engage's
// own name for it, or else all its CVEs. To share only some is not enough, since
// a finding about forty advisories would then hide behind one of them.
func (f Finding) Kind() string {
	if f.Weakness != "" {
		return f.Weakness
	}
	return strings.Join(slices.Sorted(slices.Values(f.CVEs)), " ")
}

// Confirms reports whether f is another tool's word for the weakness that g is about.
func (f Finding) Confirms(g Finding) bool {
	return f.Tool != g.Tool && f.SameServiceAs(g) && f.Kind() != "" && f.Kind() == g.Kind()
}

// SameServiceAs reports whether two findings can be about one service.
func (f Finding) SameServiceAs(g Finding) bool { return f.service().SameService(g.service()) }

// A Mark is what a finding is looked up by: one that it [Finding.Confirms] shares a mark with it.
type Mark struct {
	Host string `json:"host"`
	Port int    `json:"port"`
	Kind string `json:"kind"`
}

// Marks returns a mark for the finding's address and one for its name, if it has a kind.
func (f Finding) Marks() (marks []Mark) {
	for _, host := range []string{f.Address, f.Hostname} {
		if kind := f.Kind(); host != "" && kind != "" {
			marks = append(marks, Mark{host, f.service().Port, kind})
		}
	}
	return marks
}

// service returns the asset, with the port that nmap's SMB scripts leave out.
func (f Finding) service() Asset {
	if f.Tool == "nmap" && f.Port == 0 && strings.HasPrefix(f.Check, "smb") {
		f.Port, f.Protocol = 445, "tcp"
	}
	return f.Asset
}

// Merge joins two results of one scan that share a key. The more severe leads,
// and the evidence of both is kept.
func (f Finding) Merge(other Finding) Finding {
	if other.Severity.Rank() >= f.Severity.Rank() {
		f, other = other, f
	}
	if !strings.Contains(f.Evidence, other.Evidence) {
		f.Evidence = bound.Paragraphs(f.Evidence, other.Evidence)
	}
	if other.Suppression == nil {
		f.Suppression = nil
	}
	f.CVEs, f.CWEs = slices.Concat(f.CVEs, other.CVEs), slices.Concat(f.CWEs, other.CWEs)
	return f.Normal()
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
	f.Asset = f.Asset.Normal()
	f.Tool = bound.Identifier(strings.ToLower(f.Tool), bound.Name)
	f.Check = bound.Identifier(f.Check, bound.Name)
	f.Variant = bound.Identifier(f.Variant, bound.Name)
	f.Location = bound.Identifier(f.Location, bound.URL)
	f.Title = bound.Line(cmp.Or(bound.Line(f.Title, bound.Title), f.Check, "Untitled finding"), bound.Title)
	return f
}

var (
	cvePattern = regexp.MustCompile(`(?i)\bCVE-\d{4}-\d{4,12}\b`)
	cwePattern = regexp.MustCompile(`(?i)\bCWE-0*([1-9]\d{0,5})\b`)
)

// Normal returns the finding as a report would give it: bounded, clean text and
// one spelling of each name.
func (f Finding) Normal() Finding { return f.normal(bound.Prose) }

// NormalWritten is Normal with room for all that [Finding.SetField] takes.
func (f Finding) NormalWritten() Finding { return f.normal(bound.Written) }

func (f Finding) normal(prose int) Finding {
	f = f.normalIdentity()
	if f.CVSSVector != "" {
		f.CVSSVector, _, _ = ParseCVSS(f.CVSSVector) // what is no vector is dropped
	}
	if !(f.CVSS > 0 && f.CVSS <= 10) {
		f.CVSS = 0
	}
	severity, err := ParseSeverity(string(f.Severity))
	if err != nil {
		severity = Rate(f.CVSS)
	}
	f.Severity = severity
	for _, text := range []*string{&f.Description, &f.Impact, &f.Steps, &f.Remediation} {
		*text = bound.Text(*text, prose)
	}
	f.Evidence = bound.Text(f.Evidence, bound.Evidence)
	f.CVEs = bound.List(cvePattern.FindAllString(strings.Join(f.CVEs, " "), -1), strings.ToUpper)
	f.CWEs = bound.List(cwePattern.FindAllString(strings.Join(f.CWEs, " "), -1), normalCWE)
	f.References = bound.List(f.References, webURL)
	f.Weakness = bound.Identifier(f.Weakness, bound.Name)
	if s := f.Suppression; s != nil {
		f.Suppression = &Suppression{s.FalsePositive, bound.Text(s.Justification, bound.URL)}
	}
	return f
}

func normalCWE(s string) string { return "CWE-" + strings.TrimLeft(s[len("CWE-"):], "0") }

// webURL returns s if a page may link to it, and otherwise "". A reference
// such as "javascript:…" would run in the reader's browser.
func webURL(s string) string {
	s = strings.TrimSpace(s)
	u, err := url.Parse(s)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || s != bound.Line(s, bound.URL) {
		return ""
	}
	return s
}

// Clean makes text from a person, a guest or a target as safe as that of a
// report: valid UTF-8, with every control character but newline and tab spelled
// out. It cuts nothing but the space at either end.
func Clean(s string) string { return safe.Stored(strings.TrimSpace(s)) }
