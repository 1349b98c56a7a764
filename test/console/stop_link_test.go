//go:build linux

package console_test

import (
	"strings"
	"testing"

	"engage/engagement/stoplink"
	"engage/test/lab"
	"engage/test/rig"
)

func TestStopLink(t *testing.T) {
	lab.NeedRoot(t)
	machine, site := lab.NewNamespace(t), rig.NewSite(t)
	s := rig.New(t, machine)
	s.Must(t, "uplink", "add", "lab", "--namespace", site.Path())
	s.Must(t, "start", s.File(t, "shop.yaml", `name: shop
authorization: {client: "Example <b id=planted>Corp</b>", reference: SOW-114}
uplink: lab
targets: [203.0.113.0/24, "2001:db8:5::/64"]
`))
	var link stoplink.Link
	s.JSON(t, &link, "stop-link", "create", "shop", "--holder", "SOC")
	b := newBrowser(t, machine)
	b.visit(link.URL)
	b.see("#traffic", "Nothing is on record")

	// The page follows by itself, and leaves alone what is being typed.
	b.fill("[name=message]", "night shift: the shop is slow")
	s.Must(t, "run", "shop", "--detach", "--", "bash", "-c",
		"for port in {1..30}; do : </dev/tcp/"+rig.SSH+"/$port; done; while :; do : </dev/tcp/"+rig.Web+"/80 </dev/tcp/2001:db8:5::1234:5678/443; sleep 0.5; done")
	b.see("#traffic tr", rig.Web)
	b.see("#traffic tr", "and 20 more")
	if page := evaluate[string](b, "document.body.innerText"); strings.Contains(page, "/dev/tcp") || strings.Contains(page, "owner") {
		t.Errorf("the page tells of the testers:\n%s", page)
	}
	b.inspect("stop-link")

	b.click("button", "Pause the test")
	b.see("#state", "paused, at your side's request")
	site.AtDMZ.Take(t)
	if status := s.Status(t, "shop"); status.StateReason != "paused by the client: night shift: the shop is slow" {
		t.Errorf("it is %s: %s", status.State, status.StateReason)
	}
	ask := func(place, at, selector, want string) {
		t.Helper()
		b.fill("[name=place]", place)
		b.fill("[name=at]", at)
		b.click("button", "Ask")
		b.see(selector, want)
	}
	ask(" "+rig.Web+":80 ", "now", "#answer", "Yes.")
	b.inspect("stop-link-paused")
	ask(rig.Web, "2020-01-12 14:07 +02:00", "#answer", "No.")
	ask("www.example.com", "now", "[role=alert]", "Give one IP address")
	if late := site.AtDMZ.Take(t); len(late) > 0 {
		t.Errorf("after the pause, %v arrived", late)
	}
	if log := s.Must(t, "audit", "shop", "--text", "client:SOC"); !strings.Contains(log, "link.opened") || !strings.Contains(log, "link.asked") {
		t.Errorf("the log:\n%s", log)
	}

	s.Must(t, "stop-link", "revoke", link.ID)
	b.until(`!document.getElementById("stale").hidden`)
	b.visit(link.URL)
	b.see("[role=alert]", "ask the testers for a new one")
	site.CheckUntouched(t)
}
