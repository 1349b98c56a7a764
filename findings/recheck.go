package findings

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A Recheck is a command that tells whether a weakness is still there.
type Recheck struct {
	Argv    []string      `json:"argv" minItems:"1" doc:"It runs once for each of the finding's places, with HOST, PORT, PROTOCOL and URL set."`
	Toolkit string        `json:"toolkit,omitempty" maxLength:"64"`
	Secrets []string      `json:"secrets,omitempty" maxItems:"100" doc:"The keys of secrets to put in /run/secrets."`
	Files   []RecheckFile `json:"files,omitempty" readOnly:"true"`
	Present Sign          `json:"present" doc:"What shows that the weakness is there. It outweighs gone."`
	Gone    Sign          `json:"gone" doc:"What shows that it is gone. Unless it gives an exit status, the command must exit with 0."`
}

// A RecheckFile is a script or a list that a check needs.
type RecheckFile struct {
	Path       string `json:"path"`
	Executable bool   `json:"executable,omitempty"`
	Size       int64  `json:"size"`
	SHA256     string `json:"sha256"`
}

// A Sign is what a command's end can show. All that it gives must hold.
type Sign struct {
	Output string `json:"output,omitempty" maxLength:"1000" doc:"A regular expression (RE2) for a part of either output. ^ and $ match at each line."`
	Exit   *int   `json:"exit,omitempty" minimum:"0" maximum:"255"`
}

func (s Sign) String() string {
	var parts []string
	if s.Output != "" {
		parts = append(parts, "the output matches /"+s.Output+"/")
	}
	if s.Exit != nil {
		parts = append(parts, fmt.Sprint("the exit status is ", *s.Exit))
	}
	return strings.Join(parts, " and ")
}

func (s Sign) pattern() (*regexp.Regexp, error) { return regexp.Compile("(?m)" + s.Output) }

func (s Sign) shows(output string, exit int) bool {
	pattern, err := s.pattern()
	return err == nil && pattern.MatchString(output) && (s.Exit == nil || *s.Exit == exit)
}

// Validate refuses a check that could not tell the two cases apart.
func (c Recheck) Validate() error {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return errors.New("the check has no command")
	}
	for i, sign := range []Sign{c.Present, c.Gone} {
		state := []string{"present", "gone"}[i]
		if _, err := regexp.Compile(sign.Output); err != nil {
			return fmt.Errorf("what shows that the weakness is %s: %w", state, err)
		}
		if pattern, _ := sign.pattern(); sign.Exit == nil && pattern.MatchString("") {
			return fmt.Errorf("say what shows that the weakness is %s: an exit status, or a pattern that empty output does not match", state)
		}
	}
	if c.Present.String() == c.Gone.String() {
		return errors.New("the same thing cannot show that the weakness is present, and that it is gone")
	}
	return nil
}

// Judge says what a command that ended by itself has shown. Whether it reached its service is for the caller to say.
func (c Recheck) Judge(output string, exit int) (Verdict, string) {
	output = strings.ReplaceAll(output, "\r\n", "\n") // so that $ matches after a header of HTTP
	switch {
	case c.Present.shows(output, exit):
		return Present, c.Present.String()
	case !c.Gone.shows(output, exit):
		return Unverified, fmt.Sprintf("the check showed neither that it is present nor that it is gone, and exited with %d", exit)
	case c.Gone.Exit == nil && exit != 0:
		return Unverified, fmt.Sprintf("%s, but the check failed with the exit status %d", c.Gone, exit)
	}
	return Fixed, c.Gone.String()
}
