package findings

import "testing"

func TestACheckMustTellTheCasesApart(t *testing.T) {
	on, off := Sign{Output: "on"}, Sign{Output: "off"}
	for _, signs := range [][2]Sign{{on, {}}, {{}, off}, {on, on}, {on, {Output: ".*"}}, {{Output: "("}, off}, {{Exit: new(0)}, {Exit: new(0)}}} {
		if (Recheck{Argv: []string{"true"}, Present: signs[0], Gone: signs[1]}).Validate() == nil {
			t.Errorf("present if %s and gone if %s is taken", signs[0], signs[1])
		}
	}
	check := Recheck{Argv: []string{"grep"}, Present: Sign{Exit: new(0)}, Gone: Sign{Exit: new(1)}}
	for exit, want := range []Verdict{Present, Fixed, Unverified} {
		if got, _ := check.Judge("", exit); got != want || check.Validate() != nil {
			t.Errorf("the exit status %d gives %s, want %s", exit, got, want)
		}
	}
}
