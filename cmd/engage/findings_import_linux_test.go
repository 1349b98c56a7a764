package main

import (
	"fmt"
	"strings"
	"testing"

	"engage/engagement"
)

func TestImportingWhatWebToolsWrote(t *testing.T) {
	s := newTestServer(t)
	stop, err := s.start(t)
	succeed(t, err)
	c := s.startEngagement(t)
	t.Setenv("ENGAGE_SERVER", "http://"+s.api)
	t.Setenv("ENGAGE_TOKEN", s.ownerToken(t))
	says := func(command string, want ...string) {
		t.Helper()
		out, err := execute(t.Context(), rootCommand(), strings.Fields("findings "+strings.ReplaceAll(command, "@", "../../findings/testdata/lab/"))...)
		said := strings.Join(strings.Fields(fmt.Sprint(out, err, flagHint(findingsImportCommand(), err))), " ")
		t.Logf("%s\n%s", command, out)
		for _, words := range want {
			if !strings.Contains(said, words) {
				t.Errorf("%s does not say %q: %v", command, words, err)
			}
		}
	}
	says("import acme @gobuster.txt", "names no host", "--target")
	says("import acme @gobuster.txt --target 203.0.113.10 --scanned-at 2020-06-15", "1 new service, 1 new finding")
	says("import acme @ffuf.json", "0 new services, 0 new findings")
	says("import acme @whatweb.json", "0 new services")
	says("web acme", "203.0.113.10:80/tcp runs PHP 8.2.7", "203.0.113.10:80/tcp path /old (301, to /new)")
	found, err := c.Findings(t.Context(), "acme", engagement.FindingFilter{})
	succeed(t, err)
	says("show "+found.Items[0].ID, "also by ffuf", "first seen 2020-06-1", "Also reported by ffuf", "gobuster medium")
	stop()
	says("import acme @ffuf.csv", engagement.ImportAgain)
}
