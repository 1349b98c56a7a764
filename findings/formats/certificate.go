package formats

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"engage/findings"
	"engage/findings/internal/bound"
)

// A certificate is what a scanner saw of a service's own certificate.
type certificate struct {
	subject, issuer, signature string
	keyKind                    string // "rsa", "dsa" or "ec"
	keyBits                    int
	from, until                time.Time

	expired, early, selfSigned, misnamed, untrusted bool
}

func certificateWeakness(variant string, severity findings.Severity, title, cwe, description string) findings.Finding {
	return findings.Finding{
		Weakness: "certificate-" + variant, Variant: variant, Severity: severity, Title: title, CWEs: []string{cwe}, Description: description,
		Remediation: "Install a current certificate from an authority that clients trust, " +
			"with a key of at least RSA 2048 or P-256, signed with SHA-256 or better.",
	}
}

var (
	expiredCertificate = certificateWeakness("expired", findings.Medium, "TLS certificate has expired", "CWE-324",
		"Users who learn to ignore the warning will not notice an impostor.")
	earlyCertificate = certificateWeakness("not-yet-valid", findings.Low, "TLS certificate is not valid yet", "CWE-295",
		"Clients refuse it, or skip the check.")
	weakKey = certificateWeakness("weak-key", findings.Medium, "TLS certificate has a weak key", "CWE-326",
		"Whoever breaks it can pose as the service.")
	weakSignature = certificateWeakness("weak-signature", findings.Medium, "TLS certificate has a weak signature", "CWE-328",
		"Its hash has practical collisions.")
	selfSigned = certificateWeakness("self-signed", findings.Low, "TLS certificate is self-signed", "CWE-295",
		"Its issuer is its own subject. A client that has not pinned it cannot tell the service from an impostor.")
	misnamedCertificate = certificateWeakness("wrong-name", findings.Low, "TLS certificate is for another name", "CWE-297",
		"It does not hold the name that was scanned, so clients refuse it or skip the check.")
	untrustedCertificate = certificateWeakness("untrusted", findings.Low, "TLS certificate is not trusted", "CWE-295",
		"None of the scanner's trust stores accepts its chain for this name.")
)

var weakHash = regexp.MustCompile(`(?i)md[245]|sha-?1(?:\D|$)`)

// asOf judges validity at a time, if that is known.
func (c certificate) asOf(when time.Time) certificate {
	if !when.IsZero() && !c.until.IsZero() {
		c.expired, c.early = when.After(c.until), when.Before(c.from)
	}
	return c
}

func (c certificate) weaknesses() (found []findings.Finding) {
	add := func(holds bool, f findings.Finding, fact string) {
		if holds {
			f.Description = fact + f.Description
			found = append(found, f)
		}
	}
	add(c.expired, expiredCertificate, "The certificate expired"+labelled(" on ", day(c.until), bound.Word)+". ")
	add(c.early, earlyCertificate, labelled("The certificate is valid only from ", day(c.from), bound.Word)+". ")
	key := weakKey
	key.Severity = rateKey(c.keyKind, c.keyBits)
	add(key.Severity != findings.Info, key, fmt.Sprintf("The %s key has %d bits. ", strings.ToUpper(c.keyKind), c.keyBits))
	add(weakHash.MatchString(c.signature), weakSignature, "It is signed with "+c.signature+". ")
	add(c.selfSigned, selfSigned, "")
	add(c.misnamed, misnamedCertificate, "")
	add(c.untrusted && !c.expired && !c.early && !c.selfSigned && !c.misnamed, untrustedCertificate, "")
	return found
}

func day(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.DateOnly)
}

func (p *parser) certificate(asset findings.Asset, c certificate) {
	for _, f := range c.weaknesses() {
		f.Asset, f.Check = asset, "certificate"
		f.Evidence = fmt.Sprintf("Subject: %s\nIssuer: %s\nValid: from %s until %s\nKey: %s, %d bits\nSignature: %s",
			c.subject, c.issuer, day(c.from), day(c.until), c.keyKind, c.keyBits, c.signature)
		p.finding(f)
	}
}

// rateKey gives Info for a key that is long enough, or of an unknown kind.
func rateKey(kind string, bits int) findings.Severity {
	factored := kind == "rsa" || kind == "dsa" || kind == "dh"
	switch {
	case bits <= 0:
		return findings.Info
	case factored && bits < 1024:
		return findings.High
	case factored && bits < 2048, kind == "ec" && bits < 224:
		return findings.Medium
	}
	return findings.Info
}
