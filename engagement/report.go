package engagement

import (
	"time"

	"engage/findings"
)

// A ReportFormat is a kind of file that a report can be.
type ReportFormat struct {
	Name, Title string
	Extension   string // with its dot
}

// ReportFormats lists them all. An issued report is kept in each.
var ReportFormats = []ReportFormat{
	{"pdf", "PDF", ".pdf"}, {"docx", "Word", ".docx"}, {"xlsx", "Excel", ".xlsx"}, {"html", "HTML", ".html"}, {"markdown", "Markdown", ".md"},
}

// Limits on what a team gives for its report.
const (
	MaxTemplateBytes   = 20 << 20
	MaxReportTextBytes = 64 << 10
)

// A ReportRequest asks for a draft of an engagement's report.
type ReportRequest struct {
	Format      string            `query:"format" enum:"html,markdown,docx,pdf,xlsx" doc:"html by default, or docx with a template."`
	MinSeverity findings.Severity `query:"min_severity" enum:"info,low,medium,high,critical" doc:"Leave out findings below this. The report says so."`
	Unmasked    bool              `query:"unmasked" doc:"Keep cookies, tokens and passwords. It takes the role operator, and is logged."`
	Since       int               `query:"since" minimum:"0" doc:"Make it a retest report, which says what has become of the findings of this issued version."`
	// Template is a Word file to fill.
	Template []byte
}

// An IssueRequest asks for the report to be frozen as it is now.
type IssueRequest struct {
	MinSeverity findings.Severity `json:"min_severity,omitempty" enum:"info,low,medium,high,critical" doc:"Leave out findings below this. The report says so."`
	Since       int               `json:"since,omitempty" minimum:"0" doc:"Make it a retest report, which says what has become of the findings of this issued version."`
	Template    []byte            `json:"template,omitempty" doc:"A Word file of at most 20 MiB, for the DOCX."`
}

// An IssuedReport is one version of an engagement's report. Its files never change.
type IssuedReport struct {
	Version  int               `json:"version"`
	Issued   time.Time         `json:"issued"`
	Actor    string            `json:"actor"`
	Since    int               `json:"since,omitempty" doc:"The version that it is a retest of."`
	Files    []ReportFile      `json:"files"`
	Findings []ReportedFinding `json:"findings,omitempty" doc:"Those that stood. A listing leaves them out."`
}

// A ReportFile is an issued report in one format.
type ReportFile struct {
	Format string `json:"format"`
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// A ReportedFinding is a finding as an issued report listed it.
type ReportedFinding struct {
	ID       string            `json:"id"`
	Number   int               `json:"number" doc:"Findings that say the same of different places share one."`
	Title    string            `json:"title"`
	Severity findings.Severity `json:"severity"`
	Places   []string          `json:"places"`
}

// ReportTexts are the parts of a report that a person writes, in Markdown.
type ReportTexts struct {
	Version   int    `json:"version" doc:"How often they have been changed."`
	Summary   string `json:"summary"`
	Method    string `json:"method"`
	NotTested string `json:"not_tested"`
}

// A ReportEdit changes a report's texts. What it leaves out stays as it is.
type ReportEdit struct {
	Version   *int    `json:"version,omitempty" minimum:"0" doc:"The version that the writer saw. If there is a newer one, the edit is refused as a conflict."`
	Summary   *string `json:"summary,omitempty" doc:"Markdown of at most 64 KiB, like the others."`
	Method    *string `json:"method,omitempty"`
	NotTested *string `json:"not_tested,omitempty"`
}

// A Contact is a run and a host, perhaps with a port, that it may have sent to.
type Contact struct {
	Run string
	findings.Asset
}

// An Exchange sums up the packets of a contact that the scope let through.
type Exchange struct {
	Sent, Received int64
	First          time.Time
}
