package console

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/health"
)

// Only a worker can shut a host, and a stack here has none, so the pages are given one.
func TestAShutHostIsOnEveryPage(t *testing.T) {
	pages, now := must(parseTemplates(must(loadAssets()))), time.Now()
	shut := health.Shutdown{
		Address: netip.MustParseAddr("203.0.113.7"), Port: 443, Name: markup, Fault: "refuses connections", Since: now, At: now,
		Running: []health.Suspect{{Run: "run-1", Actor: "tester", Command: markup, Sent: true}},
	}
	reopened := shut
	reopened.Opened, reopened.OpenedBy = &now, "lead"
	overview := health.Overview{Shutdowns: []health.Shutdown{reopened, shut}, Services: []health.Service{{
		Address: shut.Address, Port: shut.Port, State: health.Failing, Shut: true,
		Baseline: health.Reading{At: now, Outcome: health.Answered}, Last: health.Reading{At: now, Outcome: health.Refused},
	}}}
	status := engagement.Status{Engagement: engagement.Engagement{Name: "ours", State: engagement.Open}, ShutHosts: []health.Shutdown{shut}}

	for role, forms := range map[engagement.Role]int{engagement.Agent: 0, engagement.Operator: 1} {
		var body strings.Builder
		f := &frame{CSRF: "token", Status: &status, Base: pathOf("ours"), role: role}
		must(0, pages["health"].ExecuteTemplate(&body, "layout", view{"Page": f, "Name": "health", "Health": overview}))
		page := answer{status: http.StatusOK, body: body.String()}
		for _, words := range []string{"1 host shut", "203.0.113.7 is shut", "203.0.113.7 was shut", "it sent to the host", "refuses connections"} {
			page.expect(t, http.StatusOK, words)
		}
		if n := strings.Count(page.body, "/health/open"); n != forms || strings.Contains(page.body, markup) {
			t.Errorf("the role %s is offered %d forms to open it, or a name became markup", role, n)
		}
	}
}
