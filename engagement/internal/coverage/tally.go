package coverage

import (
	"engage/engagement"
	"engage/scope"
)

// A tally sums up some addresses and names.
type tally struct {
	engagement.CoverageCounts
	engagement.CoverageDepth
}

func (t *tally) add(other tally) {
	t.Tested += other.Tested
	t.CutShort += other.CutShort
	t.AddressOnly += other.AddressOnly
	t.Blocked += other.Blocked
	t.Untouched += other.Untouched
	t.Excluded += other.Excluded
	t.Answered += other.Answered
	t.Silent += other.Silent
	t.AllowedPorts += other.AllowedPorts
	t.TestedPorts += other.TestedPorts
}

// tallyOf counts one host that was tried. It leaves AllowedPorts unset.
func tallyOf(a Attempt, allowed scope.Ports) (t tally) {
	switch a.state() {
	case engagement.CoverageTested:
		t.Tested = 1
	case engagement.CoverageCutShort:
		t.CutShort = 1
	case engagement.CoverageAddressOnly:
		t.AddressOnly = 1
	default:
		t.Blocked = 1
	}
	if reached := t.Tested + t.CutShort; a.Answered {
		t.Answered = reached
	} else {
		t.Silent = reached
	}
	t.TestedPorts = float64(a.Tested.Within(allowed).Count())
	return t
}

// A cell is a tally of a range of addresses, or of one name.
type cell struct {
	first, last string
	tally
}

func (c cell) public() engagement.CoverageCell {
	public := engagement.CoverageCell{First: c.first, CoverageCounts: c.CoverageCounts, State: engagement.CoverageExcluded}
	if c.last != c.first {
		public.Last = c.last
	}
	switch {
	case c.CutShort > 0:
		public.State = engagement.CoverageCutShort
	case c.Tested > 0 && c.Untouched > 0:
		public.State = engagement.CoveragePartial
	case c.Tested > 0:
		public.State = engagement.CoverageTested
	case c.AddressOnly > 0:
		public.State = engagement.CoverageAddressOnly
	case c.Blocked > 0:
		public.State = engagement.CoverageBlocked
	case c.Untouched > 0:
		public.State = engagement.CoverageUntouched
	}
	return public
}
