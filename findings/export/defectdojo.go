package export

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A dojoFinding is an item of DefectDojo's "Generic Findings Import", which
// refuses a whole file for one key that it does not know.
type dojoFinding struct {
	Title            string         `json:"title"`
	Severity         string         `json:"severity"`
	Description      string         `json:"description"`
	Evidence         string         `json:"steps_to_reproduce,omitempty"`
	Impact           string         `json:"impact,omitempty"`
	CVSSv3           string         `json:"cvssv3,omitempty"`
	Mitigation       string         `json:"mitigation,omitempty"`
	References       string         `json:"references,omitempty"`
	Date             string         `json:"date,omitempty"`
	CWE              int            `json:"cwe,omitempty"`
	VulnerabilityIDs []string       `json:"vulnerability_ids,omitempty"`
	UniqueID         string         `json:"unique_id_from_tool"`
	Check            string         `json:"vuln_id_from_tool,omitempty"`
	Endpoints        []dojoEndpoint `json:"endpoints,omitempty"`
	FilePath         string         `json:"file_path,omitempty"`
	Line             int            `json:"line,omitempty"`
	Static           bool           `json:"static_finding"`
	Dynamic          bool           `json:"dynamic_finding"`
	Active           bool           `json:"active"`
	Verified         bool           `json:"verified"`
	FalsePositive    bool           `json:"false_p"`
	RiskAccepted     bool           `json:"risk_accepted"`
	Mitigated        bool           `json:"is_mitigated"`
	OutOfScope       bool           `json:"out_of_scope"`
}

type dojoEndpoint struct {
	Protocol string `json:"protocol,omitempty"`
	Host     string `json:"host"`
	Port     int    `json:"port,omitempty"`
	Path     string `json:"path,omitempty"`
}

func writeDefectDojo(w io.Writer, records []Record) error {
	list := make([]dojoFinding, len(records))
	for i, r := range records {
		list[i] = dojo(r)
	}
	return encode(w, map[string]any{"findings": list})
}

var (
	plainHost = regexp.MustCompile(`^[\w+-][\w.+-]+$`)
	webPath   = regexp.MustCompile(`^(https?|wss?)://[^/]+/([^?]{0,500})`)
	fileLine  = regexp.MustCompile(`^(.+):([1-9]\d{0,8})$`)
)

func dojo(r Record) dojoFinding {
	// DefectDojo merges findings whose title and description are equal. With
	// the key in the description, those of two hosts never are.
	description := inertMarkdown(r.Description)
	if where := strings.TrimSpace(r.Endpoint() + "\n" + r.Location); where != "" {
		description += "\n\nAsset:\n\n" + codeBlock(where)
	}
	d := dojoFinding{
		Title:            r.Title,
		Severity:         strings.ToUpper(string(r.Severity[:1])) + string(r.Severity[1:]),
		Description:      strings.TrimSpace(description + "\n\nKey: " + r.Key()),
		Impact:           inertMarkdown(r.Impact),
		Mitigation:       inertMarkdown(r.Remediation),
		References:       inertMarkdown(strings.Join(r.References, "\n")),
		Date:             stamp(r.FirstSeen, time.DateOnly),
		VulnerabilityIDs: r.CVEs,
		UniqueID:         r.Key(),
		Check:            r.Check,
		Verified:         r.Status == Confirmed,
		FalsePositive:    r.Status == FalsePositive,
		RiskAccepted:     r.Status == Accepted,
		Mitigated:        r.Status == Fixed,
		OutOfScope:       r.OutOfScope,
	}
	// Evidence differs from scan to scan, so in the description it would make a new finding each time.
	if r.Evidence != "" {
		d.Evidence = codeBlock(r.Evidence)
	}
	if r.Steps != "" {
		// The evidence comes first, so that no list or open fence in the steps can undo its indent.
		d.Evidence = strings.TrimLeft(d.Evidence+"\n\n", "\n") + inertMarkdown(r.Steps)
	}
	if strings.HasPrefix(r.CVSSVector, "CVSS:3") {
		d.CVSSv3 = r.CVSSVector
	}
	d.Active = !d.FalsePositive && !d.RiskAccepted && !d.Mitigated && !d.OutOfScope
	if len(r.CWEs) > 0 {
		d.CWE, _ = strconv.Atoi(strings.TrimPrefix(r.CWEs[0], "CWE-")) // a normal CWE is a number
	}
	for _, p := range r.places() {
		endpoint := dojoEndpoint{Protocol: plainHost.FindString(p.Protocol), Host: cmp.Or(plainHost.FindString(p.Hostname), p.Address), Port: p.Port}
		if m := webPath.FindStringSubmatch(p.Location); m != nil {
			endpoint.Protocol, endpoint.Path = m[1], m[2]
		}
		if endpoint.Host != "" && !slices.Contains(d.Endpoints, endpoint) {
			d.Endpoints, d.Dynamic = append(d.Endpoints, endpoint), true
		}
	}
	if !d.Dynamic && r.Location != "" {
		d.FilePath, d.Line = splitLine(r.Location)
		d.Static = true
	}
	return d
}

// splitLine parts "main.go:12" into a file and a line, which is 0 if there is none.
func splitLine(location string) (file string, line int) {
	m := fileLine.FindStringSubmatch(location)
	if m == nil {
		return location, 0
	}
	line, _ = strconv.Atoi(m[2]) // at most nine digits
	return m[1], line
}

// codeBlock keeps a target's words from being rendered as Markdown. Unlike a
// fence, an indent cannot be closed from inside.
func codeBlock(s string) string { return "    " + strings.ReplaceAll(s, "\n", "\n    ") }

// inertMarkdown stops prose from holding HTML, links or images, which would
// make a reader's browser call a host of the writer's choice.
func inertMarkdown(s string) string { return markup.Replace(s) }

var markup = strings.NewReplacer("<", "&lt;", "[", "&#91;")
