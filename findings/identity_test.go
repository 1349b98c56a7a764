package findings

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"engage/findings/internal/bound"
)

// Stored keys outlive any release. These were worked out with sha256sum, from
// the package comment.
func TestKeysNeverChange(t *testing.T) {
	asset := Asset{"192.0.2.7", "app.example.com", 443, "tcp"}
	equal(t, "keys", []string{
		Host{Address: asset.Address}.Key(),
		Service{Asset: asset}.Key(),
		Finding{Asset: asset, Tool: "nmap", Check: "ssl-cert", Variant: "expired"}.Key(),
	}, []string{"1-1766b0d81f58fe6ad83345607cc7e320", "1-064df1bfcbb48004c3c799e77f16278e", "1-bae357cd0808c5b336868bfd54c31256"})
}

func TestFindingIdentity(t *testing.T) {
	long := "https://app.example.com/" + strings.Repeat("a", 3*bound.URL)
	base := Finding{Asset: Asset{"2001:db8::7", "app.example.com", 443, "tcp"}, Tool: "nuclei", Check: "ab", Variant: "c", Location: long + "1"}
	for _, c := range []struct {
		name   string
		same   bool
		change func(*Finding)
	}{
		{"address spelled out", true, func(f *Finding) { f.Address = "[2001:0DB8:0::7]" }},
		{"name with a dot", true, func(f *Finding) { f.Hostname = "APP.example.com." }},
		{"protocol implied", true, func(f *Finding) { f.Protocol = "" }},
		{"reworded", true, func(f *Finding) { f.Title, f.Severity, f.Evidence = "x", High, "y" }},
		{"cleaned", true, func(f *Finding) { *f = f.Normal() }},
		{"address", false, func(f *Finding) { f.Address = "2001:db8::8" }},
		{"name", false, func(f *Finding) { f.Hostname = "shop.example.com" }},
		{"port", false, func(f *Finding) { f.Port = 8443 }},
		{"protocol", false, func(f *Finding) { f.Protocol = "udp" }},
		{"tool", false, func(f *Finding) { f.Tool = "nmap" }},
		{"fields shifted", false, func(f *Finding) { f.Check, f.Variant = "a", "bc" }},
		{"end of a long location", false, func(f *Finding) { f.Location = long + "2" }},
	} {
		f := base
		c.change(&f)
		equal(t, c.name+" keeps the key", f.Key() == base.Key(), c.same)
	}
	equal(t, "two titles without a check", Finding{Title: "a"}.Key() == Finding{Title: "b"}.Key(), false)
}

func TestNormal(t *testing.T) {
	got := Finding{
		Title: " a\r\nb\x00\xff ", Severity: "Moderate", Asset: Asset{Address: "App.example.com", Port: 70000}, CVSS: math.NaN(),
		CVEs: []string{"cve-2099-0001, CVE-2099-0001", "none"}, References: []string{"data:text/html,x", "//example.com", "https://example.com/"},
	}.Normal()
	equal(t, "finding", got, Finding{
		Title: `a b\x00\xff`, Severity: Medium, Asset: Asset{Hostname: "app.example.com"},
		CVEs: []string{"CVE-2099-0001"}, References: []string{"https://example.com/"},
	})
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
