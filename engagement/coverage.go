package engagement

// A CoverageState says how far testing got with one address or name. It comes
// from the recorded flows, and not from what a scanner claims.
type CoverageState string

// The states of an address or a name that a target holds.
const (
	// CoverageTested means that every port tried was tried by a run that nothing disturbed.
	CoverageTested CoverageState = "tested"
	// CoverageCutShort means that some port was tried only by runs that were
	// throttled, paused or ended early, or are still going.
	CoverageCutShort CoverageState = "cut_short"
	// CoverageBlocked means that it was tried, and the scope let nothing through.
	CoverageBlocked   CoverageState = "blocked"
	CoverageUntouched CoverageState = "untouched"
	// CoverageExcluded means that the scope shuts all of it, and nothing tried it.
	CoverageExcluded CoverageState = "excluded"
)

// CoverageCounts counts addresses and names by their state. The last two are
// exact up to 2^53; an IPv6 range holds more than any integer.
type CoverageCounts struct {
	Tested    float64 `json:"tested"`
	CutShort  float64 `json:"cut_short"`
	Blocked   float64 `json:"blocked"`
	Untouched float64 `json:"untouched"`
	Excluded  float64 `json:"excluded"`
}

// Total returns how many addresses and names are counted.
func (c CoverageCounts) Total() float64 {
	return c.Tested + c.CutShort + c.Blocked + c.Untouched + c.Excluded
}

// Coverage says what of the scope in force has been tested.
type Coverage struct {
	Revision int `json:"revision"`
	// CoverageCounts counts what two targets share once.
	CoverageCounts
	Targets []TargetCoverage `json:"targets" doc:"In the order of the scope; the first thousand."`
	Hosts   []HostCoverage   `json:"hosts" doc:"Each address or name of a target that was tried; the first thousand, those cut short and blocked first."`
	Outside []HostCoverage   `json:"outside" doc:"What was tried and blocked outside every target; the first thousand."`
	// How many of each the lists leave out.
	MoreTargets int `json:"more_targets,omitempty"`
	MoreHosts   int `json:"more_hosts,omitempty"`
	MoreOutside int `json:"more_outside,omitempty"`
}

// A TargetCoverage is the coverage of one entry of the scope's targets.
type TargetCoverage struct {
	Line   int    `json:"line"`
	Target string `json:"target"`
	Ports  string `json:"ports" doc:"The ports that the entry names."`
	CoverageCounts
	Cells []CoverageCell `json:"cells" doc:"The target in at most 256 parts, in order, for drawing as a grid."`
}

// A CoverageCell is a range of addresses, or one name.
type CoverageCell struct {
	First string `json:"first"`
	Last  string `json:"last,omitempty" doc:"Absent for one address or name."`
	// State is the first of cut_short, tested, blocked, untouched and excluded that it holds.
	State CoverageState `json:"state" enum:"tested,cut_short,blocked,untouched,excluded" doc:"The first of cut_short, tested, blocked, untouched and excluded that it holds."`
	CoverageCounts
}

// A HostCoverage is what was tried on one address or name. Ports are written
// as in a scope file, such as "1-1024, udp/53, icmp", and cut if very long.
type HostCoverage struct {
	Host          string        `json:"host"`
	State         CoverageState `json:"state" enum:"tested,cut_short,blocked"`
	Answered      bool          `json:"answered" doc:"A packet came back from it."`
	Tested        string        `json:"tested,omitempty" doc:"The ports tried by runs that nothing disturbed."`
	TestedPorts   int           `json:"tested_ports"`
	CutShort      string        `json:"cut_short,omitempty" doc:"The ports tried only by other runs."`
	CutShortPorts int           `json:"cut_short_ports"`
	Blocked       string        `json:"blocked,omitempty" doc:"The ports that the scope refused, and that were never reached."`
	BlockedPorts  int           `json:"blocked_ports"`
}
