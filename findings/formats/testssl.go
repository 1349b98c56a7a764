package formats

import (
	"cmp"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
)

// A testsslRecord is the result of one check.
type testsslRecord struct {
	ID, IP, Severity, Finding, CVE, CWE string
	Port                                loose
}

// readTestSSLFlat reads --jsonfile. Like the CSV, it gives no time.
func readTestSSLFlat(p *parser) error { return eachRecord(p, p.testssl) }

func readTestSSLCSV(p *parser) error {
	return p.eachRow(func(r row) error {
		return p.testssl(&testsslRecord{r["id"], r["fqdn/ip"], r["severity"], r["finding"], r["cve"], r["cwe"], loose{r["port"]}})
	})
}

// readTestSSLPretty reads --jsonfile-pretty, where each address has sections of
// records. Trouble with the scan is a record in an address's place.
func readTestSSLPretty(p *parser) error {
	address := func(p *parser) error {
		fields := map[string]string{}
		err := p.in.Members(func(key string) error {
			if p.in.Peek() == '[' {
				return elements(value(func(r *testsslRecord) error {
					r.IP, r.Port = cmp.Or(fields["targetHost"], fields["target host"])+"/"+fields["ip"], loose{fields["port"]}
					return p.testssl(r)
				}))(p)
			}
			if len(fields) == bound.Items {
				return p.in.Skip()
			}
			return text(func(s string) { fields[bound.Line(key, bound.Word)] = bound.Line(s, bound.Name) })(p)
		})
		if fields["severity"] == "FATAL" {
			p.lose("testssl failed: %s", fields["finding"])
		}
		return err
	}
	return p.eachDocument(members{"startTime": text(func(s string) { p.when = parseTime(s) }), "scanResult": elements(address)}.read)
}

var testsslProtocols = map[string]string{"SSLv2": "SSLv2", "SSLv3": "SSLv3", "TLS1": "TLSv1.0", "TLS1_1": "TLSv1.1"}

// testsslChecks maps checks to engage's own, if the result holds a word.
var testsslChecks = map[string]struct {
	word    string
	finding findings.Finding
}{
	"heartbleed": {"VULNERABLE", tlsFlaws["heartbleed"]}, "CCS": {"VULNERABLE", tlsFlaws["ccs-injection"]}, "ROBOT": {"VULNERABLE", tlsFlaws["robot"]},
	"CRIME_TLS": {"VULNERABLE", tlsFlaws["compression"]}, "secure_renego": {"VULNERABLE", tlsFlaws["renegotiation"]},
	"RC4": {"VULNERABLE", rc4Suites}, "SWEET32": {"64 bit", sweet32Suites},
	"cert_expirationStatus": {"expired", expiredCertificate}, "cert_chain_of_trust": {"self signed)", selfSigned},
	"cert_keySize": {"bits", weakKey}, "cert_signatureAlgorithm": {"with", weakSignature},
}

func (p *parser) testssl(r *testsslRecord) error {
	// WARN and FATAL are trouble with the scan, and no weakness.
	if r.Severity == "FATAL" {
		p.lose("testssl failed: %s", r.Finding)
		return nil
	}
	id, certificate, _ := strings.Cut(r.ID, " ") // as in "cert_keySize <cert#2>"
	severity, err := findings.ParseSeverity(r.Severity)
	if err != nil && r.Severity != "OK" || id == "scanTime" {
		return nil
	}
	name, address, _ := strings.Cut(r.IP, "/")
	asset := assetOf(address, name, r.Port.String(), "tcp")
	if !named(asset) {
		return errNoHost
	}
	p.gather(findings.Service{Asset: asset, TLS: true})

	f := findings.Finding{Title: r.ID + ": " + r.Finding, CVEs: []string{r.CVE}, CWEs: []string{r.CWE}}
	switch known := testsslChecks[id]; {
	case testsslProtocols[id] != "" && strings.HasPrefix(r.Finding, "offered"):
		f = oldProtocols[testsslProtocols[id]] // old versions rate TLS 1.0 as INFO
		severity = f.Severity
	case severity.Rank() == 0 || id == "overall_grade" || strings.HasPrefix(id, "grade_cap"):
		return nil
	case known.word != "" && strings.Contains(r.Finding, known.word):
		f = known.finding
	}
	f.Severity, f.Asset, f.Check, f.Variant, f.Evidence = severity, asset, id, certificate, r.ID+": "+r.Finding+labelled("\n", r.CVE, bound.URL)
	p.finding(f)
	return nil
}
