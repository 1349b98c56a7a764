package rig

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"engage/engagement"
	"engage/test/lab"
)

// Status returns what `engage status` says.
func (s *Stack) Status(t lab.T, name string) (status engagement.Status) {
	t.Helper()
	s.JSON(t, &status, "status", name)
	return status
}

// Runs returns an engagement's runs, the oldest first.
func (s *Stack) Runs(t lab.T, name string) (runs []engagement.Run) {
	t.Helper()
	s.JSON(t, &runs, "runs", name)
	slices.SortStableFunc(runs, func(a, b engagement.Run) int { return a.Created.Compare(b.Created) })
	return runs
}

// LastRun returns the newest of an engagement's runs.
func (s *Stack) LastRun(t lab.T, name string) engagement.Run {
	t.Helper()
	runs := s.Runs(t, name)
	if len(runs) == 0 {
		t.Fatalf("rig: %s has no runs", name)
	}
	return runs[len(runs)-1]
}

// Verdict waits until an engagement has no VM whose record is still open, and
// returns its verdict.
func (s *Stack) Verdict(t lab.T, name string) engagement.Verdict {
	t.Helper()
	var status engagement.Status
	Eventually(t, "the VMs of "+name+" to end", func() bool {
		status = s.Status(t, name)
		return status.VMs == 0
	})
	return status.Verdict
}

// Worker returns the stack's one worker, once it is online. The first command
// that needs a VM starts it.
func (s *Stack) Worker(t lab.T) engagement.Worker {
	t.Helper()
	var workers []engagement.Worker
	Eventually(t, "the worker", func() bool {
		s.JSON(t, &workers, "worker", "list")
		return len(workers) == 1 && workers[0].Online
	})
	return workers[0]
}

// Findings is what `engage findings list` promises to print.
type Findings struct {
	Services []struct {
		Address  netip.Addr `json:"address"`
		Port     uint16     `json:"port"`
		Protocol string     `json:"protocol"`
	} `json:"services"`
	Findings []struct {
		ID       string `json:"id"`
		Title    string `json:"title"`
		Severity string `json:"severity"`
	} `json:"findings"`
}

// Findings returns an engagement's services and findings.
func (s *Stack) Findings(t lab.T, name string) (found Findings) {
	t.Helper()
	s.JSON(t, &found, "findings", "list", name)
	return found
}

// Ports returns the services, sorted, as in "203.0.113.10:80/tcp".
func (f Findings) Ports() (ports []string) {
	for _, s := range f.Services {
		ports = append(ports, fmt.Sprintf("%s/%s", netip.AddrPortFrom(s.Address, s.Port), s.Protocol))
	}
	slices.Sort(ports)
	return ports
}

// A Flow is a line of `engage flows`.
type Flow struct {
	Address  string `json:"address"`
	Port     int    `json:"port"`
	Protocol string `json:"protocol"`
	Verdict  string `json:"verdict"`
	Packets  int64  `json:"packets"`
	Revision int    `json:"revision"`
	Run      string `json:"run"`
}

// Flows returns an engagement's flows.
func (s *Stack) Flows(t lab.T, name string) (flows []Flow) {
	t.Helper()
	for line := range strings.Lines(s.Must(t, "flows", name, "--json")) {
		var f Flow
		check(t, "read the flow "+line, json.Unmarshal([]byte(line), &f))
		flows = append(flows, f)
	}
	return flows
}
