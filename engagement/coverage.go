package engagement

import "engage/engagement/health"

// A CoverageState says how far testing got with one address or name. It comes
// from the recorded flows, and not from what a scanner claims.
type CoverageState string

// The states of an address or a name that a target holds.
const (
	// CoverageTested means that packets left for every port tried, in a run that
	// nothing disturbed and whose command succeeded.
	CoverageTested CoverageState = "tested"
	// CoverageCutShort means that some port was tried only by packets that never
	// left, or by runs that failed, were throttled, paused or ended early, or are still going.
	CoverageCutShort CoverageState = "cut_short"
	// CoverageAddressOnly means that packets left for an address of a name, and
	// nothing shows that they were for that name.
	CoverageAddressOnly CoverageState = "address_only"
	// CoverageBlocked means that it was tried, and the scope let nothing through.
	CoverageBlocked   CoverageState = "blocked"
	CoverageUntouched CoverageState = "untouched"
	// CoverageExcluded means that the scope shuts all of it, and nothing tried it.
	CoverageExcluded CoverageState = "excluded"
	// CoveragePartial is only for a cell: some of it was tested, and some not touched.
	CoveragePartial CoverageState = "partial"
)

// CoverageCounts counts addresses and names by their state. The last two are
// exact up to 2^53; an IPv6 range holds more than any integer.
type CoverageCounts struct {
	Tested      float64 `json:"tested"`
	CutShort    float64 `json:"cut_short"`
	AddressOnly float64 `json:"address_only"`
	Blocked     float64 `json:"blocked"`
	Untouched   float64 `json:"untouched"`
	Excluded    float64 `json:"excluded"`
}

// Total returns how many addresses and names are counted.
func (c CoverageCounts) Total() float64 {
	return c.Tested + c.CutShort + c.AddressOnly + c.Blocked + c.Untouched + c.Excluded
}

// CoverageDepth says how much of what is allowed was tried, and what came of it.
// A port counts once for each address or name, and ping counts as one port.
type CoverageDepth struct {
	Answered     float64 `json:"answered" doc:"Of those tested or cut short, how many answered."`
	Silent       float64 `json:"silent" doc:"Of those tested or cut short, how many never did."`
	AllowedPorts float64 `json:"allowed_ports" doc:"The ports that the scope allows, or would with an approval, summed over addresses and names."`
	TestedPorts  float64 `json:"tested_ports" doc:"How many of those were tested."`
}

// Coverage says what of the scope in force has been tested.
type Coverage struct {
	Revision int `json:"revision"`
	// These count what two targets share once.
	CoverageCounts
	CoverageDepth
	Targets     []TargetCoverage  `json:"targets" doc:"In the order of the scope; the first thousand."`
	Hosts       []HostCoverage    `json:"hosts" doc:"Each address or name of a target that was tried; the first thousand, with those tested last."`
	Untried     []string          `json:"untried" doc:"The addresses, ranges and names that are untouched; the first thousand."`
	SilentHosts []SilentHosts     `json:"silent_hosts" doc:"The targets that were tried and never answered; the first thousand ranges."`
	Former      []HostCoverage    `json:"former" doc:"What was tried as a target of an earlier revision, and is none now; the first thousand."`
	Outside     []HostCoverage    `json:"outside" doc:"What was tried and blocked outside every target; the first thousand."`
	Shut        []health.Shutdown `json:"shut" doc:"Each time that a host was shut. What the runs of that time sent to it counts as cut short."`
	// How many of each the lists leave out.
	MoreTargets int `json:"more_targets,omitempty"`
	MoreHosts   int `json:"more_hosts,omitempty"`
	MoreUntried int `json:"more_untried,omitempty"`
	MoreSilent  int `json:"more_silent,omitempty"`
	MoreFormer  int `json:"more_former,omitempty"`
	MoreOutside int `json:"more_outside,omitempty"`
}

// SilentHosts are a name, an address or neighbouring addresses that never answered.
// That says nothing about the ports that were not tried.
type SilentHosts struct {
	Hosts       string `json:"hosts" doc:"As a scope file would write them."`
	Count       int    `json:"count"`
	TestedPorts int    `json:"tested_ports" doc:"On each. Ping counts as one."`
}

// A TargetCoverage is the coverage of one entry of the scope's targets.
type TargetCoverage struct {
	Line   int    `json:"line"`
	Target string `json:"target"`
	Ports  string `json:"ports" doc:"The ports that the entry names."`
	CoverageCounts
	CoverageDepth
	Cells []CoverageCell `json:"cells" doc:"The target in at most 256 parts, in order, for drawing as a grid."`
}

// A CoverageCell is a range of addresses, or one name.
type CoverageCell struct {
	First string        `json:"first"`
	Last  string        `json:"last,omitempty" doc:"Absent for one address or name."`
	State CoverageState `json:"state" enum:"tested,partial,cut_short,address_only,blocked,untouched,excluded" doc:"The first of cut_short, tested, address_only, blocked, untouched and excluded that it holds; partial if it holds both tested and untouched."`
	CoverageCounts
}

// A HostCoverage is what was tried on one address or name. Ports are written
// as in a scope file, such as "1-1024, udp/53, icmp", and cut if very long.
type HostCoverage struct {
	Host          string        `json:"host"`
	State         CoverageState `json:"state" enum:"tested,cut_short,address_only,blocked"`
	Answered      bool          `json:"answered" doc:"A packet came back from the host itself."`
	Tested        string        `json:"tested,omitempty" doc:"The ports for which packets left, in runs that succeeded undisturbed."`
	TestedPorts   int           `json:"tested_ports"`
	CutShort      string        `json:"cut_short,omitempty" doc:"The other ports that were tried and allowed."`
	CutShortPorts int           `json:"cut_short_ports"`
	// Only a name has these.
	AddressOnly      string `json:"address_only,omitempty" doc:"The ports tried on an address of the name, with nothing to show that it was for this name."`
	AddressOnlyPorts int    `json:"address_only_ports,omitempty"`
	Blocked          string `json:"blocked,omitempty" doc:"The ports that the scope refused, and that were never reached."`
	BlockedPorts     int    `json:"blocked_ports"`
	Untried          string `json:"untried,omitempty" doc:"The ports that the scope allows, and that nothing tried."`
	UntriedPorts     int    `json:"untried_ports,omitempty"`
}
