package formats

import (
	"cmp"
	"slices"
	"time"

	"engage/findings"
	"engage/findings/internal/bound"
)

func judgeCiphers(r scriptResult) (found []findings.Finding, done bool) {
	var t tlsService
	for _, protocol := range r.Tables {
		for _, c := range table(protocol).child("ciphers").Tables {
			c := table(c)
			suite := c.value("name") + " (" + cmp.Or(c.value("kex_info"), "none") + ") - " + c.value("strength")
			t.suites = append(t.suites, [2]string{bound.Line(protocol.Key, bound.Word), suite})
		}
	}
	return slices.Concat(t.oldProtocols(), t.weakSuites()), len(t.suites) > 0
}

// judgeCertificate judges validity at the time of the scan, so that a report
// reads the same on any day.
func judgeCertificate(r scriptResult) (found []findings.Finding, done bool) {
	c := certificate{
		from: certificateTime(r.child("validity").value("notBefore")), until: certificateTime(r.child("validity").value("notAfter")),
		keyKind: r.child("pubkey").value("type"), keyBits: number(r.child("pubkey").value("bits")), signature: r.value("sig_algo"),
		selfSigned: len(r.child("subject").Elements) > 0 && sameName(r.child("subject"), r.child("issuer")),
	}
	return c.asOf(r.when).weaknesses(), !r.when.IsZero() && !c.until.IsZero() && c.keyBits > 0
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
