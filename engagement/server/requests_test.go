package server

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

func TestRequestsAreSearchedAndCited(t *testing.T) {
	s := newStage(t)
	p := s.puppet("w", 16)
	_, err := s.Start(t.Context(), owner, engagement.ScopeFile{Scope: "name: e\nauthorization: {reference: T-1}\ntargets: [203.0.113.7]\nservices: [model.example.org]"})
	s.ok(err)
	s.submit("e")
	job, _ := p.win()
	shop, model := netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("198.51.100.8")
	requests := []engagement.Request{
		{Via: "wire", Name: "any.vhost", Address: shop, Method: "GET", Path: "/.git/HEAD", Status: 200, Micros: 900, Size: 9, Sent: "GET /.git/HEAD HTTP/1.1\n\n", Answer: "HTTP/1.1 200 OK\n\nref: main"},
		{Via: "relay", Name: "203.0.113.7", Address: shop, Method: "POST", Path: "/100%", Status: 404},
		{Via: "wire", Name: "203.0.113.7", Address: shop, TLS: true, Code: engagement.NotRead},
		{Service: true, Name: "model.example.org", Address: model, Method: "POST", Path: "/v1", Status: 200},
	}
	for i := range requests {
		r := &requests[i]
		r.At, r.Port, r.Verdict, r.Revision, r.Count = txn.Now(), 443, engagement.Allowed, 1, 1
	}
	flow := func(origin, name string, to netip.Addr) wire.Traffic {
		return wire.Traffic{Flows: []engagement.Flow{{
			First: txn.Now(), Last: txn.Now(), Origin: origin, Name: name, Address: to, Port: 443, Protocol: "tcp", Verdict: engagement.Allowed, Revision: 1, Packets: 1,
		}}}
	}
	var violations []int64
	for i, traffic := range []wire.Traffic{
		{Requests: requests}, flow("relay", "", shop), flow("service", "model.example.org", model),
		flow("relay", "", model), flow("proxy", "model.example.org", model), flow("guest", "model.example.org", model),
	} {
		p.report(job.VM, wire.Batch{Number: int64(i + 1), Traffic: &traffic})
		violations = append(violations, s.verdictOf("e").Violations)
	}
	if !slices.Equal(violations, []int64{0, 0, 0, 1, 2, 3}) {
		t.Errorf("after each batch, the violations are %v", violations)
	}

	var first int64
	for filter, want := range map[engagement.RequestFilter]string{
		{}: "/.git/HEAD,/100%,,/v1", {Host: "Any.Vhost."}: "/.git/HEAD", {Host: "203.0.113.0/24", Status: "!404"}: "/.git/HEAD,", {Status: "2xx, 404", Method: "POST"}: "/100%,/v1",
		{Path: "%"}: "/100%", {Service: true}: "/v1", {Unread: true}: "", {Host: "198.51.100.8", Port: 443}: "/v1",
	} {
		page, err := s.Requests(t.Context(), owner, "e", filter)
		s.ok(err)
		var paths []string
		for _, r := range page.Items {
			if paths = append(paths, r.Path+r.Sent+r.Answer); r.Name == "any.vhost" {
				first = r.ID
			}
		}
		if len(paths) == 0 || strings.Join(paths, ",") != want {
			t.Errorf("%+v finds %q, want %q", filter, paths, want)
		}
	}

	added, err := s.AddFinding(t.Context(), owner, "e", engagement.FindingRequest{Title: "Git", Severity: "high", Target: "203.0.113.7", Evidence: "Mine.", Requests: []int64{first}})
	s.ok(err)
	edited, err := s.EditFinding(t.Context(), owner, added.ID, engagement.FindingEdit{Requests: []int64{first, first + 1}})
	s.ok(err)
	if e := edited.Evidence; !strings.HasPrefix(e, "Mine.\n\nRequest ") || strings.Count(e, "200 OK\n\nref: main") != 1 || !strings.Contains(e, "POST http://203.0.113.7:443/100%") {
		t.Errorf("the evidence is\n%s", e)
	}
	if _, err := s.EditFinding(t.Context(), owner, added.ID, engagement.FindingEdit{Requests: []int64{7}}); engagement.CodeOf(err) != engagement.CodeNotFound {
		t.Errorf("a request that there is not: %v", err)
	}
}
