package formats

import (
	"strings"
	"testing"
	"time"

	"engage/findings"
	"engage/findings/internal/bound"
)

func TestNmapCoverage(t *testing.T) {
	r := mustRead(t, fixture(t, "scripts.xml"))
	ports := findings.PortSet{"tcp": "1-1024,8443", "udp": "53,161"}
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	equal(t, "scans", r.Scans, []findings.Scan{{
		Tool: "nmap", Version: "7.93", Command: "nmap -sV -sC -oX - app.example.com 192.0.2.8-10",
		Start: start, End: start.Add(time.Minute), Finished: true, Ports: ports, HostsUp: 2, HostsDown: 1,
	}})
	equal(t, "host script", r.Hosts[0].Scripts[1], findings.Script{ID: "smb2-security-mode", Hostname: "app.example.com", Output: "311: \n  Message signing enabled and required"})
	r.Hosts[0].Scripts = nil
	equal(t, "hosts", r.Hosts, []findings.Host{
		{
			Address: "192.0.2.7", Names: []string{"app.example.com", "rev7.example.net"}, MAC: "02:00:00:00:00:07", Vendor: "Société Test",
			Seen: start, Up: true, Scanned: ports, PortStates: map[string]int{"open": 4, "closed": 1022, "open|filtered": 1},
		},
		{Address: "192.0.2.8", Seen: start},
		{Address: "192.0.2.9", Seen: start, Scanned: ports, PortStates: map[string]int{"filtered": 1027}}, // up only by -Pn
	})
	equal(t, "services", each(r.Services, func(s findings.Service) string { return s.Endpoint() + " " + s.Name }), []string{
		"app.example.com:21/tcp (192.0.2.7) ftp",
		"app.example.com:22/tcp (192.0.2.7) ssh",
		"app.example.com:8443/tcp (192.0.2.7) http",
		"app.example.com:53/udp (192.0.2.7) domain",
	})
	equal(t, "checks, without the one that failed", each(r.Checks, func(c findings.Check) string { return c.ID }),
		[]string{"smb-vuln-example", "smb2-security-mode", "ftp-anon", "vulners", "ssh-hostkey", "ssl-cert", "ssl-enum-ciphers"})
}

func TestNmapScriptFindings(t *testing.T) {
	r := mustRead(t, fixture(t, "scripts.xml"))
	equal(t, "findings", each(r.Findings, func(f findings.Finding) string { return string(f.Severity) + " " + f.Title }), []string{
		"high Flaw <one>",
		"low Flaw two (likely)",
		"medium FTP allows anonymous login",
		"critical CVE-2099-0001 in exampled 7.4",
		"low ADV-17 in exampled 7.4",
		"high SSH host key is weak (ssh-rsa)",
		"medium TLS certificate has expired",
		"medium TLS certificate has a weak signature",
		"low TLS certificate is self-signed",
		"high SSL 3.0 is accepted",
		"high TLS suites without effective protection are accepted",
		"medium TLS uses a Diffie-Hellman group under 2048 bits",
		"medium TLS suites graded C or D are accepted",
	})
	equal(t, "CVEs", r.Findings[0].CVEs, []string{"CVE-2099-0002"})
	equal(t, "references", r.Findings[0].References, []string{"https://example.com/a?b=1&c=2"})
	equal(t, "CVEs of an advisory", r.Findings[4].CVEs, nil)
	equal(t, "evidence", r.Findings[11].Evidence, "SSLv3: TLS_DHE_RSA_WITH_AES_128_CBC_SHA (dh 1024) - A")

	valid := mustRead(t, damaged(t, "scripts.xml", "2026-12-31T23:59:59", "2027-01-01T00:00:01+00:00"))
	equal(t, "gone with a later expiry", each(findings.Compare(r.Findings, valid.Findings).Gone, func(f findings.Finding) string { return f.Variant }), []string{"expired"})
}

func TestRealScanOfWeakTLS(t *testing.T) {
	ssh := "low|203.0.113.7:22/tcp|SSH offers weak message authentication"
	equal(t, "weak", mustRead(t, fixture(t, "tls-weak.xml")).headlines(), []string{
		ssh,
		"medium|203.0.113.7:443/tcp|TLS 1.0 is accepted",
		"medium|203.0.113.7:443/tcp|TLS 1.1 is accepted",
		"medium|203.0.113.7:443/tcp|TLS suites with RC4 are accepted",
		"medium|203.0.113.7:443/tcp|TLS suites with 64-bit blocks are accepted (Sweet32)",
		"medium|203.0.113.7:443/tcp|TLS certificate has a weak key",
	})
	equal(t, "mended", mustRead(t, fixture(t, "tls-mended.xml")).headlines(), []string{ssh})
}

func TestNmapHostileText(t *testing.T) {
	for written, want := range map[string]string{
		"a&#x1;b":                   `a\x01b`,
		"a&#0;b":                    `a\x00b`,
		"a\x00b":                    `a\x00b`,
		"a\x1b[2Jb":                 `a\x1b[2Jb`,
		"a&#xd800;&#xffff;b":        `a\xd800\xffffb`,
		"a\u202eb":                  `a\u202eb`,
		"a&#xa;b":                   "a b",
		"a & b > c &secret; &#xe9;": "a & b > c &secret; é",
		strings.Repeat("é", 9999):   strings.Repeat("é", (bound.Name-len(bound.CutMark))/2) + bound.CutMark,
	} {
		r := mustRead(t, damaged(t, "scripts.xml", "Café FTP", written))
		equal(t, "product", r.Services[0].Product, want)
		equal(t, "warnings", r.Summary.Warnings, []string{})
	}
}

func TestNmapDamage(t *testing.T) {
	whole, other := fixture(t, "scripts.xml"), fixture(t, "tls-mended.xml")
	for _, c := range []struct {
		name, content   string
		services, scans int
		warning         string
	}{
		{"appended", whole + other, 6, 2, ""},
		{"word for a number", damaged(t, "scripts.xml", `conf="10"`, `conf="high"`), 4, 1, ""},
		{"word for a time", damaged(t, "scripts.xml", `start="1798761600"`, `start="noon"`), 4, 1, ""},
		{"host in a comment", damaged(t, "scripts.xml", "<hosthint>", "<!-- <host> --><hosthint>"), 4, 1, ""},
		{"entities", damaged(t, "scripts.xml", "<!DOCTYPE nmaprun>", `<!DOCTYPE nmaprun [<!ENTITY x "y">]>`), 4, 1, ""},
		{"port out of range", damaged(t, "scripts.xml", `portid="21"`, `portid="65557"`), 3, 1, "line 7: skipped a port"},
		{"no address", damaged(t, "scripts.xml", `"192.0.2.8" addrtype`, `"nowhere" addrtype`), 4, 1, "no IP address"},
		{"broken host", damaged(t, "scripts.xml", `<ports>`, `<ports <`) + other, 2, 2, "line 7: skipped a <host>"},
		{"appended to a cut run", strings.Split(whole, "Café")[0] + other, 2, 2, "cut off"},
		{"timed out", damaged(t, "scripts.xml", `<host>`, `<host timedout="true">`), 4, 1, "gave up on 192.0.2.8"},
		{"failed", damaged(t, "scripts.xml", `exit="success"`, `exit="error" errormsg="no route"`), 4, 1, "nmap failed: no route"},
		{"endless attributes", damaged(t, "scripts.xml", "<ports>", "<ports"+strings.Repeat(` a=""`, 300)+">") + other, 2, 2, "too large"},
		{"flood of NULs", damaged(t, "scripts.xml", "Café", strings.Repeat("\x00", 1<<20)) + other, 2, 2, "too large"},
		{"huge host", damaged(t, "scripts.xml", "Café", strings.Repeat("x", 33<<20)) + other, 2, 2, "too large"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := mustRead(t, c.content)
			equal(t, "services, scans", []int{len(r.Services), len(r.Scans)}, []int{c.services, c.scans})
			equal(t, "partial", r.Summary.Partial, c.warning != "")
			r.warned(t, c.warning)
		})
	}
}

func TestMasscan(t *testing.T) {
	r := mustRead(t, fixture(t, "masscan.xml"))
	equal(t, "format", r.Summary.Format, "masscan")
	equal(t, "a host that only answered ping", r.Hosts[1].Up, true)
	merged := r.Services[0]
	for _, s := range r.Services {
		equal(t, "key", s.Key(), merged.Key())
		merged = merged.Merge(s)
	}
	equal(t, "merged", merged, findings.Service{
		Asset: findings.Asset{Address: "2001:db8::7", Port: 80, Protocol: "tcp"},
		Name:  "http", Banner: "HTTP/1.0 200 OK", Scripts: []findings.Script{{ID: "title", Output: "Q&A"}}, Seen: time.Unix(1798761601, 0).UTC(),
	})
}

func TestQuickScanKeepsVersions(t *testing.T) {
	thorough := mustRead(t, fixture(t, "scripts.xml")).Services[1]
	equal(t, "after a quick scan", thorough.Merge(findings.Service{Name: "guess"}), thorough)
	equal(t, "after an upgrade", thorough.Merge(findings.Service{Name: "ssh", Version: "9", Probed: true}).Version, "9")
}

func TestPortSet(t *testing.T) {
	ports := findings.PortSet{"tcp": normalPorts("22,x,80-90,85,70000,9-1,443")}
	equal(t, "list", ports["tcp"], "22,80-90,443")
	for port, want := range map[int]bool{22: true, 79: false, 80: true, 90: true, 91: false} {
		equal(t, "contains", ports.Contains("tcp", port), want)
	}
	equal(t, "another protocol", ports.Contains("udp", 22), false)
}
