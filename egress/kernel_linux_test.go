package egress

import (
	"errors"
	"testing"

	"engage/test/lab"
)

func TestAWrongAnswerToTheKnownLookupIsFound(t *testing.T) {
	lab.NeedRoot(t)
	if err := tryLookups(trialScope()); err != nil {
		t.Fatalf("on this kernel: %v", err)
	}
	// To the check, a set that holds one port more is a kernel that finds one.
	for i := range trialHosts {
		leaky := trialScope()
		leaky[2*i].To++
		if err := tryLookups(leaky); !errors.Is(err, errWrongLookup) {
			t.Errorf("with the excluded port of host %d open: %v", i, err)
		}
	}
}
