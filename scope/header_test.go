package scope

import (
	"strings"
	"testing"
	"time"
)

const bare = "name: t\nauthorization: {reference: R}\ntargets: [shop.example.com]\n"

func TestHeader(t *testing.T) {
	for written, want := range map[string]string{
		`"X-Bug-Bounty: SOW-114"`:  "X-Bug-Bounty: SOW-114",
		`{X-Bug-Bounty: SOW-114}`:  "X-Bug-Bounty: SOW-114",
		"\n  X-Test: 114":          "X-Test: 114",
		`"User-Agent:a (b: c)"`:    "User-Agent: a (b: c)",
		`X-Bug-Bounty`:             "not one name with a value",
		`{X-A: a, X-B: b}`:         "not one name with a value",
		`["X-A: a"]`:               "not one name with a value",
		`"X Bug: a"`:               "not one name with a value",
		`"X-A: a\r\nHost: other"`:  "line 4",
		`"X-A: é"`:                 "printable ASCII",
		`"host: other.example"`:    "would change what a request means",
		`"X-Original-URL: /admin"`: "would change what a request means",
	} {
		s, err := Parse([]byte(bare + "header: " + written))
		if err == nil && s.Header.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("header: %s gives %v and the error %v, want %q", written, s, err, want)
		}
	}
}

func TestServices(t *testing.T) {
	before, err := Parse([]byte(bare))
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse([]byte(bare + "services: [{host: api.example.org}]"))
	if err != nil {
		t.Fatal(err)
	}
	if d := s.DecideRequest(Request{Name: "api.example.org", Port: 443, Method: "POST", Path: "/v1"}); !d.Allowed || d.Code != CodeService || d.Line != 4 {
		t.Errorf("a request to the service: %+v", d)
	}
	if d := s.Decide(Dest{Name: "api.example.org", Proto: TCP, Port: 443}); d.Allowed || d.Line != 4 {
		t.Errorf("the service as a target: %+v", d)
	}
	if d := s.DecideProxy(Dest{Name: "api.example.org", Proto: TCP, Port: 22}); d.Allowed {
		t.Errorf("another port of the service: %+v", d)
	}
	if list := string(s.GuestFiles()["targets.txt"]); list != "shop.example.com\n" || s.Summary().Names != 1 {
		t.Errorf("the targets are %q", list)
	}
	if d := Diff(before, s, time.Time{}); !d.Widens || len(d.Changes) != 1 {
		t.Errorf("adding a service: %+v", d)
	}
	for more, want := range map[string]string{
		"services: [shop.example.com]":                             "a service is never a target",
		"services: [203.0.113.7]":                                  "is not a name",
		`services: ["*.example.org"]`:                              "is a wildcard",
		"services: [a.example.org]\ntool_sources: [a.example.org]": "and a tool source",
	} {
		if _, err := Parse([]byte(bare + more)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", more, err, want)
		}
	}
}
