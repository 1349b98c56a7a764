package formats

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"
)

type sslscanTest struct {
	Host      string `xml:"host,attr"`
	SNI       string `xml:"sniname,attr"`
	Port      string `xml:"port,attr"`
	Protocols []struct {
		Type    string `xml:"type,attr"`
		Version string `xml:"version,attr"`
		Enabled string `xml:"enabled,attr"`
	} `xml:"protocol"` // since version 2
	Ciphers []struct {
		Status   string `xml:"status,attr"`
		Protocol string `xml:"sslversion,attr"`
		Name     string `xml:"cipher,attr"`
		DHBits   string `xml:"dhebits,attr"`
	} `xml:"cipher"`
	Heartbleed    []sslscanFlags       `xml:"heartbleed"`
	Compression   sslscanFlags         `xml:"compression"`
	Renegotiation sslscanFlags         `xml:"renegotiation"`
	Certificate   []sslscanCertificate `xml:"certificate"`
	Certificates  []sslscanCertificate `xml:"certificates>certificate"` // since version 2
}

type sslscanFlags struct {
	Vulnerable string `xml:"vulnerable,attr"`
	Supported  string `xml:"supported,attr"`
	Secure     string `xml:"secure,attr"`
}

type sslscanCertificate struct {
	Type      string `xml:"type,attr"`
	Signature string `xml:"signature-algorithm"`
	Key       struct {
		Type string `xml:"type,attr"`
		Bits string `xml:"bits,attr"`
	} `xml:"pk"`
	Subject     string `xml:"subject"`
	Issuer      string `xml:"issuer"`
	SelfSigned  string `xml:"self-signed"`
	From        string `xml:"not-valid-before"`
	Until       string `xml:"not-valid-after"`
	Expired     string `xml:"expired"`
	NotYetValid string `xml:"not-yet-valid"`
}

func isSSLScan(s *sample) bool {
	return s.isDocument(s.root == "document" && bytes.Contains(s.document, []byte(`title="SSLScan Results"`)))
}

// readSSLScan reads --xml, which gives no time.
func readSSLScan(p *parser) error {
	return p.eachTag(map[string]tagReader{
		"ssltest": element(p.sslscanTest),
		"error": element(func(message *string) error {
			p.lose("sslscan says: %s", *message)
			return nil
		}),
	})
}

func (p *parser) sslscanTest(test *sslscanTest) error {
	t := tlsService{asset: assetOf(test.Host, test.SNI, test.Port, "tcp"), protocols: map[string]bool{}, flaws: map[string]bool{}}
	if !named(t.asset) {
		return errNoHost
	}
	for _, protocol := range test.Protocols {
		t.protocols[strings.ToUpper(protocol.Type)+"v"+protocol.Version] = protocol.Enabled == "1"
	}
	for _, c := range test.Ciphers {
		if c.Status == "accepted" || c.Status == "preferred" {
			t.accept(cmp.Or(map[string]string{"TLSv1": "TLSv1.0"}[c.Protocol], c.Protocol), c.Name, number(c.DHBits))
		}
	}
	for _, h := range test.Heartbleed {
		t.flaws["heartbleed"] = t.flaws["heartbleed"] || h.Vulnerable == "1"
	}
	if test.Compression.Supported != "" {
		t.flaws["compression"] = test.Compression.Supported == "1"
	}
	if test.Renegotiation.Supported == "1" && test.Renegotiation.Secure == "0" {
		t.flaws["renegotiation"] = true
	}
	for _, c := range slices.Concat(test.Certificate, test.Certificates) {
		if c.Type != "full" { // those may be the whole chain, and the leaf follows in short
			t.certificates = append(t.certificates, c.certificate())
		}
	}
	p.tls(t)
	return nil
}

func (c sslscanCertificate) certificate() certificate {
	date := func(s string) time.Time {
		t, _ := time.Parse("Jan _2 15:04:05 2006 GMT", strings.TrimSpace(s)) // zero if unknown
		return t
	}
	cert := certificate{
		subject: c.Subject, issuer: c.Issuer, signature: strings.TrimSpace(c.Signature), keyKind: strings.ToLower(c.Key.Type), keyBits: number(c.Key.Bits),
		from: date(c.From), until: date(c.Until), selfSigned: c.SelfSigned == "true", expired: c.Expired == "true", early: c.NotYetValid == "true",
	}
	if cert.keyKind == "ec" {
		cert.keyBits *= 2 // sslscan gives a curve's strength, which is half its size
	}
	return cert
}
