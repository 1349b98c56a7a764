package main

import (
	"strings"
	"testing"
)

func TestOnlyAReportedStatusCounts(t *testing.T) {
	var shown strings.Builder
	status, err := relay(&shown, strings.NewReader("FAIL\nkvmhost: exit status 3\n"))
	if status != 3 || err != nil || shown.String() != "FAIL\n" {
		t.Errorf("status %d, error %v, output %q", status, err, &shown)
	}
	if _, err := relay(&shown, strings.NewReader("PASS\nKernel panic")); err == nil {
		t.Error("a host that stopped half-way passed")
	}
}
