package engagement

import (
	"slices"
	"time"

	"engage/attacktree"
	"engage/findings"
)

// A Sighting says when something was seen, and how it came to be known.
type Sighting struct {
	Run       string    `json:"run,omitempty" doc:"The run that saw it first, if one has."`
	FirstSeen time.Time `json:"first_seen" doc:"By the scan's own clock, where its report gives one."`
	LastSeen  time.Time `json:"last_seen"`
	// OutOfScope is about the record and not about traffic: a report can name any host.
	OutOfScope bool `json:"out_of_scope,omitempty" doc:"The scope did not hold it when it was seen, and does not now."`
}

// A Host is an address that answered, merged over every report that showed it.
type Host struct {
	findings.Host
	Sighting
}

// A Service is an open port, merged over every report that showed it.
type Service struct {
	findings.Service
	Sighting
}

// A FindingStatus is what triage made of a finding.
type FindingStatus string

// A finding starts as open, and is open again if it is seen after it was fixed.
const (
	FindingOpen          FindingStatus = "open"
	FindingConfirmed     FindingStatus = "confirmed"
	FindingFalsePositive FindingStatus = "false_positive"
	FindingAccepted      FindingStatus = "accepted" // the client accepts the risk
	FindingFixed         FindingStatus = "fixed"
)

// StandingStatuses returns those that stand, for a filter. Every count of findings is of these.
func StandingStatuses() []string {
	return []string{string(FindingOpen), string(FindingConfirmed), string(FindingAccepted)}
}

// Stands reports whether the weakness is held to be there.
func (s FindingStatus) Stands() bool { return s != FindingFalsePositive && s != FindingFixed }

// A Finding is one weakness, merged over every report that showed it. Where a
// person has written a field, or rated it, that stands in place of the scanner's.
type Finding struct {
	ID string `json:"id"`
	findings.Finding
	Sighting
	Status           FindingStatus     `json:"status" enum:"open,confirmed,false_positive,accepted,fixed"`
	ReportedSeverity findings.Severity `json:"reported_severity,omitempty" doc:"The severity before triage, if triage changed it."`
	AddedBy          string            `json:"added_by,omitempty" doc:"Who wrote it, if it came from no scanner."`
	Citations        []Citation        `json:"citations,omitempty"`
	AlsoReportedBy   []string          `json:"also_reported_by,omitempty" doc:"Other tools that found the same weakness. Their evidence follows that of the first."`
	Places           []findings.Place  `json:"places,omitempty" doc:"Everywhere that it is. The finding's own address, name, port and location are those of the first."`
	Markdown         []string          `json:"markdown,omitempty" doc:"Which of description, impact, steps and remediation are Markdown. The rest are a scanner's plain text."`
	Attachments      []Attachment      `json:"attachments,omitempty"`
	Draft            bool              `json:"draft,omitempty" doc:"An agent wrote it, and no person has confirmed it. Reports, exports and counts leave it out."`
	Merged           []string          `json:"merged,omitempty" doc:"The findings that were merged into this one."`
	MergedInto       string            `json:"merged_into,omitempty" doc:"The finding that now shows this one, which is no longer listed."`
	Recheck          *findings.Recheck `json:"recheck,omitempty" doc:"The check that a person gave it."`
	Earlier          *Earlier          `json:"earlier,omitempty" doc:"Set if it came over from another engagement. Its ID up to any dot is the one that it first had."`
}

// IsMarkdown reports whether the field with this JSON name is Markdown.
func (f Finding) IsMarkdown(field string) bool { return slices.Contains(f.Markdown, field) }

// A Citation points to a run, or to one of its artifacts, as evidence.
type Citation struct {
	Run      string `json:"run" maxLength:"64"`
	Artifact string `json:"artifact,omitempty" maxLength:"255"`
	SHA256   string `json:"sha256,omitempty" maxLength:"64" doc:"The artifact's hash. The server fills it in."`
}

// A FindingFilter narrows a listing of findings.
type FindingFilter struct {
	Paging
	Severity   []string `query:"severity,explode" doc:"Any of these: info, low, medium, high, critical."`
	Status     []string `query:"status,explode" doc:"Any of these: open, confirmed, false_positive, accepted, fixed."`
	Host       string   `query:"host" maxLength:"300" doc:"An address, a prefix or a name."`
	Text       string   `query:"text" maxLength:"300" doc:"A part of the title, asset, location, tool, check, or a CVE or CWE, in any case."`
	Run        string   `query:"run" maxLength:"64" doc:"Only what this run saw, or is cited for."`
	Drafts     string   `query:"drafts" enum:"only,none" doc:"By default they are listed with the rest, but not to a viewer."`
	BySeverity bool     `query:"by_severity" doc:"List the most severe first."`
}

// What a filter can say of drafts.
const (
	OnlyDrafts = "only"
	NoDrafts   = "none"
)

// An AssetFilter narrows a listing of hosts or services.
type AssetFilter struct {
	Paging
	Host string `query:"host" maxLength:"300" doc:"An address, a prefix or a name."`
	Run  string `query:"run" maxLength:"64" doc:"Only what this run saw."`
}

// A Triage is a judgement of a finding. What it leaves empty stays as it is.
type Triage struct {
	Status    FindingStatus     `json:"status,omitempty" enum:"open,confirmed,false_positive,accepted,fixed" doc:"From an operator, any but false_positive confirms a draft."`
	Severity  findings.Severity `json:"severity,omitempty" enum:"info,low,medium,high,critical" doc:"It holds, whatever later reports say."`
	Note      string            `json:"note,omitempty" maxLength:"8192" doc:"Internal: it reaches no viewer, report, export or log."`
	Citations []Citation        `json:"citations,omitempty" maxItems:"64" doc:"Further evidence."`
}

// A TriageEntry is one step in a finding's history.
type TriageEntry struct {
	At    time.Time `json:"at"`
	Actor string    `json:"actor"`
	Triage
	Changes []FieldChange `json:"changes,omitempty"`
}

// A FindingDetail is a finding with all that stands behind it.
type FindingDetail struct {
	Finding
	Engagement string            `json:"engagement" doc:"The engagement's name."`
	Sources    []Source          `json:"sources" doc:"The reports that showed it; the newest hundred."`
	Sightings  []Observation     `json:"sightings" doc:"What each of those said, the newest scan first."`
	History    []TriageEntry     `json:"history"`
	Path       []attacktree.Node `json:"path" doc:"The VMs, snapshots and commands that led to the run that first found it."`
	Version    int               `json:"version" doc:"How many steps its history has. An edit can name it."`
	Fields     map[string]string `json:"fields,omitempty" doc:"What an edit would replace, as text: without what merged findings add."`
	Checks     []PlaceCheck      `json:"checks" doc:"What a retest would run for each of its places."`
	Continued  map[string]string `json:"continued,omitempty" doc:"The IDs of its copies, by the engagements that took it over."`
}

// An Observation is what one report said of a finding. Its evidence is in the report, which is kept.
type Observation struct {
	Source   string            `json:"source"`
	Seen     time.Time         `json:"seen"`
	Tool     string            `json:"tool,omitempty"`
	Severity findings.Severity `json:"severity,omitempty"`
}

// SeenIn returns what one of the finding's sources said of it.
func (d FindingDetail) SeenIn(source string) Observation {
	for _, o := range d.Sightings {
		if o.Source == source {
			return o
		}
	}
	return Observation{}
}

// A Source is a scanner's report that has been read: an artifact of a run, or
// an import. Its bytes are kept.
type Source struct {
	ID      string    `json:"id"`
	Run     string    `json:"run,omitempty" doc:"Absent for an import."`
	Name    string    `json:"name"`
	Size    int64     `json:"size"`
	SHA256  string    `json:"sha256"`
	Actor   string    `json:"actor"`
	Created time.Time `json:"created"`
	Target  string    `json:"target,omitempty" doc:"The host that was given with an import."`
	findings.Summary
}

// MaxImportBytes is the size of the largest report that can be imported.
const MaxImportBytes = 512 << 20

// ImportAgain is the advice for an import that was interrupted.
const ImportAgain = "a report is stored whole or not at all, so import the file again"

// An ImportRequest says what a report may not say itself.
type ImportRequest struct {
	File      string    `query:"file" maxLength:"255" doc:"The file's name, for the record."`
	Target    string    `query:"target" maxLength:"2048" doc:"The URL, or the host and port, that was scanned, for a report that names none."`
	ScannedAt time.Time `query:"scanned_at" doc:"The time of the scan, for a report that gives none. By default it is now."`
}

// An Import is what came of importing a report.
type Import struct {
	Source
	Repeated    bool `json:"repeated" doc:"The engagement had this file already, and nothing changed."`
	NewHosts    int  `json:"new_hosts"`
	NewServices int  `json:"new_services"`
	NewFindings int  `json:"new_findings"`
	Reopened    int  `json:"reopened" doc:"Findings that had been marked fixed."`
	OutOfScope  int  `json:"out_of_scope" doc:"Records that name something outside the scope."`
}

// A RetestRequest asks for findings to be judged by the reports of later runs.
type RetestRequest struct {
	Runs     []string `json:"runs" minItems:"1" maxItems:"100"`
	Findings []string `json:"findings,omitempty" maxItems:"1000" doc:"By default, all that are neither fixed nor false positives."`
	DryRun   bool     `json:"dry_run,omitempty" doc:"Mark nothing as fixed."`
}

// A Retested is the verdict on one finding.
type Retested struct {
	Finding  string            `json:"finding"`
	FirstID  string            `json:"first_id" doc:"The ID by which reports name it, in a follow-on engagement too."`
	Title    string            `json:"title"`
	Severity findings.Severity `json:"severity"`
	findings.Asset
	Verdict findings.Verdict `json:"verdict" enum:"present,fixed,unverified,pending"`
	Reason  string           `json:"reason"`
	Run     string           `json:"run" doc:"The run that the verdict rests on, if there is one."`
}

// A Comparison is the difference between what two runs or engagements found.
// Gone does not mean fixed: only a retest can say that.
type Comparison struct {
	Services findings.Diff[Service] `json:"services"`
	Findings findings.Diff[Finding] `json:"findings"`
}
