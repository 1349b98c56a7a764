package console

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"engage/engagement"
)

// Only a worker can shut a host, and a stack here has none, so the pages are given one.
func TestAShutHostIsOnEveryPage(t *testing.T) {
	pages, now := must(parseTemplates(must(loadAssets()))), time.Now()
	shut := engagement.Shutdown{
		Address: netip.MustParseAddr("203.0.113.7"), Port: 443, Name: markup, Fault: "refuses connections", Since: now, At: now,
		Running: []engagement.Suspect{{Run: "run-1", Actor: "tester", Command: markup, Sent: true}},
	}
	reopened := shut
	reopened.Opened, reopened.OpenedBy = &now, "lead"
	health := engagement.Health{Shutdowns: []engagement.Shutdown{reopened, shut}, Services: []engagement.WatchedService{{
		Address: shut.Address, Port: shut.Port, State: engagement.HealthFailing, Shut: true,
		Baseline: engagement.Reading{At: now, Outcome: engagement.ProbeAnswered}, Last: engagement.Reading{At: now, Outcome: engagement.ProbeRefused},
	}}}
	status := engagement.Status{Engagement: engagement.Engagement{Name: "ours", State: engagement.Open}, ShutHosts: []engagement.Shutdown{shut}}

	for role, forms := range map[engagement.Role]int{engagement.Agent: 0, engagement.Operator: 1} {
		var body strings.Builder
		f := &frame{CSRF: "token", Status: &status, Base: pathOf("ours"), role: role}
		must(0, pages["health"].ExecuteTemplate(&body, "layout", view{"Page": f, "Name": "health", "Health": health}))
		page := answer{status: http.StatusOK, body: body.String()}
		for _, words := range []string{"1 host shut", "203.0.113.7 is shut", "203.0.113.7 was shut", "it sent to the host", "refuses connections"} {
			page.expect(t, http.StatusOK, words)
		}
		if n := strings.Count(page.body, "/health/open"); n != forms || strings.Contains(page.body, markup) {
			t.Errorf("the role %s is offered %d forms to open it, or a name became markup", role, n)
		}
	}
}
