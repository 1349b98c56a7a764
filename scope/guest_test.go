package scope

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestGuestFiles(t *testing.T) {
	s, err := Parse(example(t))
	if err != nil {
		t.Fatal(err)
	}
	files := s.GuestFiles()
	same(t, "targets.txt", strings.Fields(string(files["targets.txt"])), []string{
		"10.0.5.0/24", "203.0.113.0/29", "203.0.113.8", "203.0.113.10/31", "203.0.113.12/30", "203.0.113.16/28",
		"203.0.113.32/27", "203.0.113.64/26", "203.0.113.128/25", "api.example.com", "shop.example.com",
	})
	same(t, "objective.txt", string(files["objective.txt"]), s.Objective+"\n")

	var doc guestScope
	if err := json.Unmarshal(files["scope.json"], &doc); err != nil {
		t.Fatal(err)
	}
	same(t, "a host with a port cut out", doc.Targets[2].Ports.String(), "0-5431, 5433-65535, udp/0-65535, icmp")
	same(t, "gated", doc.Gated[0].Host, "10.0.9.4")
	if strings.Contains(string(files["scope.json"]), s.Authorization.Contact) {
		t.Error("the guest is told the client's contact")
	}
}
