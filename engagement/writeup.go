package engagement

import (
	"strconv"
	"strings"

	"engage/findings"
)

// A FindingRequest is a finding as a person or an agent writes it.
type FindingRequest struct {
	Title       string            `json:"title,omitempty" maxLength:"300" doc:"Needed, unless the write-up gives it."`
	Severity    findings.Severity `json:"severity,omitempty" enum:"info,low,medium,high,critical" doc:"By default, that of the CVSS score."`
	Target      string            `json:"target,omitempty" maxLength:"2048" doc:"An address or a name, perhaps with a port as in 203.0.113.7:443/tcp; or a URL."`
	Targets     []string          `json:"targets,omitempty" maxItems:"256" doc:"Further targets."`
	Writeup     string            `json:"writeup,omitempty" maxLength:"100" doc:"A write-up of the library, which gives what this request leaves out."`
	Description string            `json:"description,omitempty" doc:"Markdown of at most 32 KiB, like impact, steps and remediation."`
	Impact      string            `json:"impact,omitempty"`
	Steps       string            `json:"steps,omitempty"`
	Remediation string            `json:"remediation,omitempty"`
	Evidence    string            `json:"evidence,omitempty" doc:"Plain text of at most 16 KiB."`
	CVSS        float64           `json:"cvss,omitempty" minimum:"0" maximum:"10" doc:"A score, where there is no vector."`
	CVSSVector  string            `json:"cvss_vector,omitempty" maxLength:"300" doc:"Of CVSS 3.1 or 4.0. It sets the score."`
	CVEs        []string          `json:"cves,omitempty" maxItems:"64"`
	CWEs        []string          `json:"cwes,omitempty" maxItems:"64"`
	References  []string          `json:"references,omitempty" maxItems:"64" doc:"http and https URLs."`
	Requests    []int64           `json:"requests,omitempty" maxItems:"16" doc:"The IDs of recorded requests. Each is added to the evidence, with its answer."`
	Citations   []Citation        `json:"citations,omitempty" maxItems:"64" doc:"The first one's run places the finding in the tree."`
	Note        string            `json:"internal_note,omitempty" maxLength:"8192" doc:"It reaches no viewer, report, export or log."`
	Draft       bool              `json:"draft,omitempty" doc:"Keep it from the client until a person confirms it. An agent's always is."`
}

// A FindingEdit changes a finding. What it leaves out stays as it is, and what
// it gives holds, whatever later scans say.
type FindingEdit struct {
	Version       *int              `json:"version,omitempty" minimum:"0" doc:"The version that the writer saw. The edit is refused as a conflict if somebody has since changed a field that it changes."`
	Writeup       string            `json:"writeup,omitempty" maxLength:"100" doc:"A write-up of the library, which gives what this edit leaves out."`
	Title         *string           `json:"title,omitempty" maxLength:"300"`
	Severity      findings.Severity `json:"severity,omitempty" enum:"info,low,medium,high,critical" doc:"By default, a new CVSS score sets it."`
	Description   *string           `json:"description,omitempty" doc:"Markdown of at most 32 KiB, like impact, steps and remediation."`
	Impact        *string           `json:"impact,omitempty"`
	Steps         *string           `json:"steps,omitempty"`
	Remediation   *string           `json:"remediation,omitempty"`
	Evidence      *string           `json:"evidence,omitempty" doc:"Plain text of at most 16 KiB."`
	CVSS          *float64          `json:"cvss,omitempty" minimum:"0" maximum:"10" doc:"A score, where there is no vector."`
	CVSSVector    *string           `json:"cvss_vector,omitempty" maxLength:"300" doc:"Of CVSS 3.1 or 4.0. It sets the score; an empty one removes it."`
	CVEs          []string          `json:"cves,omitzero" required:"false" maxItems:"64" doc:"Like cwes and references, it replaces the whole list."`
	CWEs          []string          `json:"cwes,omitzero" required:"false" maxItems:"64"`
	References    []string          `json:"references,omitzero" required:"false" maxItems:"64"`
	Requests      []int64           `json:"requests,omitempty" maxItems:"16" doc:"The IDs of recorded requests. Each is added to the evidence, with its answer."`
	AddTargets    []string          `json:"add_targets,omitempty" maxItems:"256"`
	RemoveTargets []string          `json:"remove_targets,omitempty" maxItems:"256"`
	Reset         []string          `json:"reset,omitempty" maxItems:"16" doc:"Fields that are to say again what the scanner, or the first writer, says."`
	Note          string            `json:"internal_note,omitempty" maxLength:"8192" doc:"It is added to the history, and reaches no viewer, report, export or log."`
}

func (e *FindingEdit) texts() map[string]**string {
	return map[string]**string{
		"title": &e.Title, "description": &e.Description, "impact": &e.Impact, "steps": &e.Steps, "remediation": &e.Remediation,
		"evidence": &e.Evidence, "cvss": &e.CVSSVector,
	}
}

func (e *FindingEdit) lists() map[string]*[]string {
	return map[string]*[]string{"cves": &e.CVEs, "cwes": &e.CWEs, "references": &e.References}
}

// SetField has the edit change one of [findings.Fields], given as text.
func (e *FindingEdit) SetField(name, text string) {
	if field, ok := e.texts()[name]; ok {
		*field = &text
	} else if list, ok := e.lists()[name]; ok {
		*list = strings.Split(text, "\n")
	}
}

// Fields returns those of [findings.Fields] that the edit changes, as text.
func (e FindingEdit) Fields() map[string]string {
	fields := map[string]string{}
	if e.CVSS != nil {
		fields["cvss"] = strconv.FormatFloat(*e.CVSS, 'f', -1, 64)
	}
	for name, text := range e.texts() {
		if *text != nil {
			fields[name] = **text
		}
	}
	for name, list := range e.lists() {
		if *list != nil {
			fields[name] = strings.Join(*list, "\n")
		}
	}
	return fields
}

// IsEmpty reports whether the edit asks for nothing.
func (e FindingEdit) IsEmpty() bool {
	return e.Writeup == "" && e.Severity == "" && len(e.Fields())+len(e.AddTargets)+len(e.RemoveTargets)+len(e.Reset)+len(e.Requests) == 0 && strings.TrimSpace(e.Note) == ""
}

// Request returns the edit as the request for a new finding.
func (e FindingEdit) Request() (FindingRequest, error) {
	fields := e.Fields()
	vector, score, err := findings.ParseCVSS(fields["cvss"])
	if err != nil {
		return FindingRequest{}, Refuse(CodeInvalid, "%v", err)
	}
	return FindingRequest{
		Title: fields["title"], Severity: e.Severity, Targets: e.AddTargets, Writeup: e.Writeup, Note: e.Note,
		Description: fields["description"], Impact: fields["impact"], Steps: fields["steps"], Remediation: fields["remediation"], Evidence: fields["evidence"],
		CVSS: score, CVSSVector: vector, CVEs: e.CVEs, CWEs: e.CWEs, References: e.References,
	}, nil
}

// A FieldChange is one thing that a step of a finding's history changed.
type FieldChange struct {
	Field string `json:"field" doc:"A field of an edit; or targets, check, attachments, caption, merged, merged_into, split or draft."`
	From  string `json:"from,omitempty" doc:"What it was, or what was removed. A viewer gets neither this nor the next."`
	To    string `json:"to,omitempty" doc:"What it became, or what was added."`
}

// String says what was done, as in "changed the title".
func (c FieldChange) String() string {
	switch c.Field {
	case "draft":
		return "ended the draft"
	case "merged":
		return "merged others into it"
	case "merged_into":
		return "changed what it is merged into"
	case "split":
		return "split it"
	case "targets":
		return "changed the places"
	case "cvss":
		return "changed the CVSS vector"
	}
	return "changed the " + c.Field
}

// A MergeRequest names findings that are one with another.
type MergeRequest struct {
	Findings []string `json:"findings" minItems:"1" maxItems:"200"`
}

// A SplitRequest names what is to leave a finding.
type SplitRequest struct {
	Parts []string `json:"parts" minItems:"1" maxItems:"256" doc:"Each is one of its places, or the ID of a finding that was merged into it."`
}
