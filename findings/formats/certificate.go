package formats

import (
	"cmp"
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

func certificateWeakness(variant string) findings.Finding {
	return asVariant(variant, weakness("certificate-"+variant, "certificate-"+variant))
}

var (
	expiredCertificate   = certificateWeakness("expired")
	earlyCertificate     = certificateWeakness("not-yet-valid")
	weakKey              = certificateWeakness("weak-key")
	weakSignature        = certificateWeakness("weak-signature")
	selfSigned           = certificateWeakness("self-signed")
	misnamedCertificate  = certificateWeakness("wrong-name")
	untrustedCertificate = certificateWeakness("untrusted")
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
			f.Description = strings.TrimSpace(f.Description + " " + fact)
			found = append(found, f)
		}
	}
	add(c.expired, expiredCertificate, "It expired"+labelled(" on ", day(c.until), bound.Word)+".")
	add(c.early, earlyCertificate, "It becomes valid"+cmp.Or(labelled(" on ", day(c.from), bound.Word), " later")+".")
	key := weakKey
	key.Severity = rateKey(c.keyKind, c.keyBits)
	add(key.Severity != findings.Info, key, fmt.Sprintf("The %s key has %d bits.", strings.ToUpper(c.keyKind), c.keyBits))
	add(weakHash.MatchString(c.signature), weakSignature, "It is signed with "+c.signature+".")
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
