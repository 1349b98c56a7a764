package mcp

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/findings"
)

func TestAServiceShowsTheFirstOfItsPaths(t *testing.T) {
	got := string(encode(describeService(engagement.Service{Service: findings.Service{
		Technologies: []findings.Technology{{Name: "PHP", Version: "8.2"}},
		Paths:        slices.Repeat([]findings.Path{{Path: "/admin", Status: 401}}, findings.MaxPaths),
	}})))
	for _, want := range []string{`"technologies":["PHP 8.2"]`, `"paths":["/admin (401)",`, `"paths_cut":true`} {
		if !strings.Contains(got, want) || len(got) > 2*maxList {
			t.Errorf("%d bytes, which should hold %s: %.200s", len(got), want, got)
		}
	}
}

func TestCoverageIsReadWholeInParts(t *testing.T) {
	var c engagement.Coverage
	for i := range 1000 {
		c.Hosts, c.Untried = append(c.Hosts, engagement.HostCoverage{Host: fmt.Sprint("host", i)}), append(c.Untried, fmt.Sprint("other", i))
	}
	c.Untried = c.Untried[:300]
	hosts, untried := 0, 0
	for from, more := 0, true; more; {
		part := describeCoverage(c, from)
		if hosts, untried = hosts+len(part["untrusted_hosts"].([]any)), untried+len(part["untried"].([]any)); len(encode(part)) > maxResult {
			t.Fatalf("a part has %d bytes", len(encode(part)))
		}
		from, more = part["next_offset"].(int)
	}
	if hosts != 1000 || untried != 300 {
		t.Errorf("the parts have %d hosts, and %d that are untried", hosts, untried)
	}
}

func TestEveryToolkitThatAWorkerHasIsNamed(t *testing.T) {
	list := []engagement.Image{{Name: "on its way"}}
	for i := range 50 {
		contents := engagement.Contents{Programs: []string{"nmap"}, Packages: slices.Repeat([]string{"package"}, 500)}
		list = append(list, engagement.Image{Name: fmt.Sprint("kit", i), Workers: []string{"one"}, Contents: contents})
	}
	if got := string(encode(describeToolkits(list))); strings.Count(got, `"programs":["nmap"]`) != 50 || strings.Contains(got, "on its way") || len(got) > maxResult {
		t.Errorf("%d bytes: %.300s", len(got), got)
	}
}
