package findings

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	useModernTLS = "Offer only TLS 1.2 and 1.3."
	useAEAD      = "Offer only suites with ECDHE key exchange and AES-GCM or ChaCha20-Poly1305."
)

var oldProtocols = map[string]Finding{
	"SSLv3": {
		Title: "SSL 3.0 is accepted", Severity: High, CVEs: []string{"CVE-2014-3566"},
		Description: "SSL 3.0 is broken: someone on the path can recover secrets, such as cookies, through its padding.",
		References:  []string{"https://www.rfc-editor.org/rfc/rfc7568"},
	},
	"TLSv1.0": {
		Title: "TLS 1.0 is accepted", Severity: Medium,
		Description: "TLS 1.0 is deprecated. Its handshake rests on MD5 and SHA-1, and it has no authenticated ciphers.",
		References:  []string{"https://www.rfc-editor.org/rfc/rfc8996"},
	},
	"TLSv1.1": {
		Title: "TLS 1.1 is accepted", Severity: Medium,
		Description: "TLS 1.1 is deprecated. Its handshake rests on MD5 and SHA-1, and it has no authenticated ciphers.",
		References:  []string{"https://www.rfc-editor.org/rfc/rfc8996"},
	},
}

// weakSuites are matched against a suite as "NAME (KEY EXCHANGE) - GRADE". A
// suite counts under the first that matches, so a grade is a finding only
// where no named weakness explains it.
var weakSuites = []struct {
	pattern *regexp.Regexp
	finding Finding
}{
	{regexp.MustCompile(`_NULL_|_anon_|_EXPORT|_DES(?:40)?_|_RC2_|^TLS_SHA\d+_SHA`), Finding{
		Variant: "broken", Title: "TLS suites without effective protection are accepted", Severity: High,
		Description: "These suites do not encrypt, do not authenticate the server, or use keys short enough to search.",
	}},
	{regexp.MustCompile(`_RC4_`), Finding{
		Variant: "rc4", Title: "TLS suites with RC4 are accepted", Severity: Medium,
		Description: "RC4's key stream is biased, so a secret that is sent many times can be recovered from the traffic.",
		CVEs:        []string{"CVE-2013-2566", "CVE-2015-2808"}, References: []string{"https://www.rfc-editor.org/rfc/rfc7465"},
	}},
	{regexp.MustCompile(`_3DES_|_IDEA_`), Finding{
		Variant: "sweet32", Title: "TLS suites with 64-bit blocks are accepted (Sweet32)", Severity: Medium,
		Description: "The blocks of 3DES and IDEA collide on a long connection, which leaks plain text.",
		CVEs:        []string{"CVE-2016-2183"},
	}},
	{regexp.MustCompile(`\(dh (?:\d{1,3}|1\d{3})\)`), Finding{
		Variant: "dh", Title: "TLS uses a Diffie-Hellman group under 2048 bits", Severity: Medium,
		Description: "A well-funded attacker can break a key exchange in a group this small, and read the session.",
	}},
	{regexp.MustCompile(` - [EF]$`), Finding{
		Variant: "grade-e-f", Title: "TLS suites graded E or F are accepted", Severity: High,
		Description: "Nmap gives these grades for a very weak key exchange, cipher or certificate signature.",
	}},
	{regexp.MustCompile(` - [CD]$`), Finding{
		Variant: "grade-c-d", Title: "TLS suites graded C or D are accepted", Severity: Medium,
		Description: "Nmap gives these grades for a weak key exchange or cipher.",
	}},
}

func judgeCiphers(r scriptResult) (found []Finding, done bool) {
	weak := make([][]string, len(weakSuites))
	for _, protocol := range r.Tables {
		var suites []string
		name := line(protocol.Key, maxWord)
		for _, c := range table(protocol).child("ciphers").Tables {
			c := table(c)
			suite := c.value("name") + " (" + cmp.Or(c.value("kex_info"), "none") + ") - " + c.value("strength")
			suites = append(suites, suite)
			for i, class := range weakSuites {
				if class.pattern.MatchString(suite) {
					weak[i] = append(weak[i], name+": "+suite)
					break
				}
			}
		}
		done = done || len(suites) > 0
		if f, old := oldProtocols[name]; old && len(suites) > 0 {
			f.Variant, f.Remediation, f.CWEs = name, useModernTLS, []string{"CWE-327"}
			f.Evidence = "The service completed a " + name + " negotiation with:\n" + strings.Join(suites, "\n")
			found = append(found, f)
		}
	}
	for i, suites := range weak {
		if f := weakSuites[i].finding; len(suites) > 0 {
			f.Remediation, f.CWEs, f.Evidence = useAEAD, []string{"CWE-327"}, strings.Join(suites, "\n")
			found = append(found, f)
		}
	}
	return found, done
}

var weakSignature = regexp.MustCompile(`(?i)md[245]|sha-?1(?:\D|$)`)

// judgeCertificate judges validity at the time of the scan, so that a report
// reads the same on any day.
func judgeCertificate(r scriptResult) (found []Finding, done bool) {
	add := func(variant string, severity Severity, title, cwe, description string) {
		found = append(found, Finding{
			Variant: variant, Severity: severity, Title: title, CWEs: []string{cwe}, Description: description,
			Remediation: "Install a current certificate from an authority that clients trust, " +
				"with a key of at least RSA 2048 or P-256, signed with SHA-256 or better.",
		})
	}
	from, until := certificateTime(r.child("validity").value("notBefore")), certificateTime(r.child("validity").value("notAfter"))
	dated := !r.when.IsZero() && !until.IsZero()
	if dated && r.when.After(until) {
		add("expired", Medium, "TLS certificate has expired", "CWE-324",
			"The certificate expired on "+until.Format(time.DateOnly)+". Users who learn to ignore the warning will not notice an impostor.")
	} else if dated && r.when.Before(from) {
		add("not-yet-valid", Low, "TLS certificate is not valid yet", "CWE-295",
			"The certificate is valid only from "+from.Format(time.DateOnly)+", so clients refuse it or skip the check.")
	}
	kind := r.child("pubkey").value("type")
	bits, _ := strconv.Atoi(r.child("pubkey").value("bits")) // 0 if unknown
	if severity := rateKey(kind, bits); severity != Info {
		add("weak-key", severity, "TLS certificate has a weak key", "CWE-326",
			"The "+strings.ToUpper(kind)+" key has "+strconv.Itoa(bits)+" bits. Whoever breaks it can pose as the service.")
	}
	if algorithm := r.value("sig_algo"); weakSignature.MatchString(algorithm) {
		add("weak-signature", Medium, "TLS certificate has a weak signature", "CWE-328",
			"It is signed with "+algorithm+", whose hash has practical collisions.")
	}
	if subject := r.child("subject").Elements; len(subject) > 0 && sameName(r.child("subject"), r.child("issuer")) {
		add("self-signed", Low, "TLS certificate is self-signed", "CWE-295",
			"Its issuer is its own subject. A client that has not pinned it cannot tell the service from an impostor.")
	}
	return found, dated && bits > 0
}

func sameName(a, b table) bool {
	x, y := a.values(), b.values()
	slices.Sort(x)
	slices.Sort(y)
	return slices.Equal(x, y)
}

// certificateTime reads nmap's times, which are UTC with or without saying so.
func certificateTime(s string) time.Time {
	t, err := time.Parse(time.RFC3339, s)
	if err != nil {
		t, _ = time.Parse(time.RFC3339, s+"Z") // zero if unknown
	}
	return t
}

// rateKey gives Info for a key that is long enough, or of an unknown kind.
func rateKey(kind string, bits int) Severity {
	factored := kind == "rsa" || kind == "dsa" || kind == "dh"
	switch {
	case bits <= 0:
		return Info
	case factored && bits < 1024:
		return High
	case factored && bits < 2048, kind == "ec" && bits < 224:
		return Medium
	}
	return Info
}
