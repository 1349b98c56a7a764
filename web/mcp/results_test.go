package mcp

import (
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
