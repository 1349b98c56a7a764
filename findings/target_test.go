package findings

import "testing"

func TestParseTarget(t *testing.T) {
	for given, want := range map[string]string{
		" 192.0.2.7 ":                      "192.0.2.7",
		"192.0.2.7:443":                    "192.0.2.7:443/tcp",
		"192.0.2.7:53/UDP":                 "192.0.2.7:53/udp",
		"2001:DB8::1":                      "2001:db8::1",
		"[2001:db8::1]:22/tcp":             "[2001:db8::1]:22/tcp",
		"Shop.Example.com.":                "shop.example.com",
		"https://u:p@example.com/a?b=1":    "example.com:443/tcp https://example.com/a?b",
		"http://example.com:8080":          "example.com:8080/tcp http://example.com:8080/",
		"192.0.2.0/24":                     "",
		"192.0.2.7:70000":                  "",
		"192.0.2.777":                      "",
		"example.com/login":                "",
		"the login page":                   "",
		"https://":                         "",
		"https://example.com:secure/login": "",
	} {
		asset, location, err := ParseTarget(given)
		got := asset.Endpoint()
		if location != "" {
			got += " " + location
		}
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", given, got, err, want)
		}
	}
}

func TestHostMergeKeepsWhatALaterScanDidNotLookFor(t *testing.T) {
	thorough := Host{Address: "192.0.2.7", Names: []string{"a.example.com"}, OS: "Linux", Up: true, Scripts: []Script{{ID: "x", Output: "old"}, {ID: "y", Output: "kept"}}}
	h := thorough.Merge(Host{Address: "192.0.2.7", Names: []string{"b.example.com"}, Scripts: []Script{{ID: "x", Output: "new"}}})
	if !h.Up || h.OS != "Linux" || len(h.Names) != 2 || h.Names[0] != "b.example.com" || len(h.Scripts) != 2 || h.Scripts[0].Output != "new" {
		t.Errorf("merged, it is %+v", h)
	}
}
