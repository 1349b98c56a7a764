package findings

import (
	"strings"
	"testing"
)

// The scores are those of FIRST's published examples and calculators.
func TestParseCVSS(t *testing.T) {
	const base = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
	for text, want := range map[string]float64{
		base:                    9.8,
		base + "/E:U/RL:O/RC:C": 8.5,
		base + "/MAV:L":         8.4,
		"CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N":                     6.1,
		"CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:C/C:H/I:H/A:H":                     9.9, // by the environmental formula it would be 10
		"CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:N":                     0,
		" CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N": 9.3, //nolint:gocritic // pasted with a space
		"CVSS:4.0/AV:L/AC:L/AT:P/PR:L/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N":  7.3,
		"7.5": 7.5,
	} {
		vector, score, err := ParseCVSS(text)
		if err != nil || score != want || vector != strings.TrimSpace(text) && text != "7.5" {
			t.Errorf("%q gives %q, %v, %v; want %v", text, vector, score, err, want)
		}
	}
	for text, cause := range map[string]string{
		"CVSS:3.1/AV:N/AC:L": "PR is not defined", base + "/AV:L": "multiple times", "CVSS:3.1/AV:Q": "invalid metric value", base + "/": "invalid metric",
		"CVSS:4.0/AV:N/AC:L": "starts with AV, AC, AT", "CVSS:4.0/": "CVSS 4.0", "CVSS:3.0/AV:N": "CVSS:3.1/ or CVSS:4.0/", "AV:N/AC:L/Au:N/C:P/I:P/A:P": "CVSS:3.1/",
		"11": "from 0 to 10", "NaN": "from 0 to 10",
	} {
		if _, _, err := ParseCVSS(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v; want an error with %q", text, err, cause)
		}
	}
}

func TestEveryFieldComesBackAsItWasSet(t *testing.T) {
	texts := map[string]string{"cvss": "4.3", "cves": "CVE-2014-0160\nCVE-2016-2183", "cwes": "CWE-79", "references": "https://example.com/a?b=c", "steps": strings.Repeat("長", 10_000)}
	var f Finding
	for _, name := range Fields {
		if texts[name] == "" {
			texts[name] = "The " + name
		}
		if err := f.SetField(name, texts[name]); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range texts {
		if got := f.NormalWritten().Field(name); got != want {
			t.Errorf("%s is %.80q, want %.80q", name, got, want)
		}
	}
	for name, text := range map[string]string{"title": " ", "impact": strings.Repeat("x", 33<<10), "cves": "CVE-2014-0160 and more", "cwes": "79", "references": "example.com", "tool": "x"} {
		if before := f.Field(name); f.SetField(name, text) == nil || f.Field(name) != before {
			t.Errorf("%s takes %.40q", name, text)
		}
	}
}

func TestAWrittenURLKeepsWhatWasTyped(t *testing.T) {
	for given, want := range map[string]string{
		"https://u:p@Shop.Example.com:443/a/?id=7&b=x%20y#/top": "https://shop.example.com/a/?id=7&b=x%20y#/top",
		"http://example.com:8080?next=http://example.org/":      "http://example.com:8080/?next=http://example.org/",
		"http://[2001:db8::1]":                                  "http://[2001:db8::1]/",
		"192.0.2.7:53/udp":                                      "192.0.2.7:53/udp",
	} {
		if p, err := ParsePlace(given); err != nil || p.String() != want || !p.Is(given) || !p.Is(want) {
			t.Errorf("%q gives %q, %v; want %q", given, p, err, want)
		}
	}
	if _, err := ParsePlace("http://example.com/?" + strings.Repeat("a", 2048)); err == nil {
		t.Error("a URL that would be cut is taken")
	}
}
