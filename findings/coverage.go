package findings

import (
	"iter"
	"strconv"
	"strings"
	"time"
)

// A Scan is what one run of a scanner says about itself. A file may hold several.
type Scan struct {
	Tool    string    `json:"tool"`
	Version string    `json:"version,omitempty"`
	Command string    `json:"command,omitempty"`
	Start   time.Time `json:"start,omitzero"`
	End     time.Time `json:"end,omitzero"`
	// Finished means that the scanner itself wrote that it ended well. Nuclei never does.
	Finished bool `json:"finished"`
	// Ports holds the ports that the scan set out to probe. Masscan does not say.
	Ports     PortSet `json:"ports,omitempty"`
	HostsUp   int     `json:"hosts_up"`
	HostsDown int     `json:"hosts_down"`
}

// A Check is the report's word that one script, template or rule ran to its
// end against an asset that answered, whatever it found.
type Check struct {
	Asset
	Tool string `json:"tool"`
	ID   string `json:"id"` // as in Finding.Check
	// Location is as in a Finding. Below extends it to every URL under it.
	Location string `json:"location,omitempty"`
	Below    bool   `json:"below,omitempty"`
}

// A PortSet maps a protocol to a list of ports such as "22,80,8000-8100".
type PortSet map[string]string

// Ranges yields the first and last port of each range of one protocol.
func (p PortSet) Ranges(protocol string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for item := range strings.SplitSeq(p[protocol], ",") {
			from, to, isRange := strings.Cut(item, "-")
			if !isRange {
				to = from
			}
			first, err1 := strconv.ParseUint(from, 10, 16)
			last, err2 := strconv.ParseUint(to, 10, 16)
			if err1 == nil && err2 == nil && first <= last && !yield(int(first), int(last)) {
				return
			}
		}
	}
}

// Contains reports whether the set holds the port.
func (p PortSet) Contains(protocol string, port int) bool {
	for first, last := range p.Ranges(protocol) {
		if first <= port && port <= last {
			return true
		}
	}
	return false
}
