package formats

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
	"engage/findings/library"
)

type sshAudit struct {
	Target             string
	ClientIP           string `json:"client_ip"`
	Banner             struct{ Raw, Software string }
	Kex, Key, Enc, MAC []sshAlgorithm
	CVEs               []struct {
		Name, Description string
		CVSSv2            loose
	}
}

// An sshAlgorithm is only a name before version 3, which added the notes.
type sshAlgorithm struct {
	Algorithm string
	KeySize   int
	Notes     struct{ Fail, Warn []string }
}

func (a *sshAlgorithm) UnmarshalJSON(b []byte) error {
	if b[0] == '"' {
		return json.Unmarshal(b, &a.Algorithm)
	}
	type plain sshAlgorithm
	return json.Unmarshal(b, (*plain)(a))
}

// readSSHAudit reads --json, for one target or a list. It gives no time.
func readSSHAudit(p *parser) error { return eachRecord(p, p.sshAudit) }

func (p *parser) sshAudit(r *sshAudit) error {
	if r.ClientIP != "" {
		p.warn("ignored the audit of the client %s", r.ClientIP)
		return nil
	}
	if r.Target == "" {
		r.Target = p.target()
	}
	asset, _ := findings.Locate(r.Target)
	// The port follows an IPv6 address without brackets.
	if i := strings.LastIndex(r.Target, ":"); strings.Count(r.Target, ":") > 1 && findings.ParseAddress(r.Target[:i]) != "" {
		asset = assetOf(r.Target[:i], "", r.Target[i+1:], "tcp")
	}
	asset.Port = cmp.Or(asset.Port, 22)
	product, version, _ := strings.Cut(r.Banner.Software, "_")
	p.gather(findings.Service{Asset: asset, Name: "ssh", Product: product, Version: version, Banner: r.Banner.Raw})

	lists := map[string][]sshAlgorithm{"kex_algorithms": r.Kex, "encryption_algorithms": r.Enc, "mac_algorithms": r.MAC}
	found := weakSSHAlgorithms(func(list string) (names []string) {
		for _, a := range lists[list] {
			names = append(names, a.Algorithm)
		}
		return names
	})
	for _, key := range r.Key {
		found = append(found, weakSSHKey(key.Algorithm, key.KeySize)...)
	}
	for _, f := range slices.Concat(found, r.noted()) {
		f.Asset, f.Check = asset, cmp.Or(f.Check, "algorithms")
		p.finding(f)
	}
	return nil
}

// noted returns what ssh-audit itself objects to.
func (r *sshAudit) noted() (found []findings.Finding) {
	var failed, terrapin []string
	for _, a := range slices.Concat(r.Kex, r.Key, r.Enc, r.MAC) {
		if len(a.Notes.Fail) > 0 {
			failed = append(failed, a.Algorithm+": "+strings.Join(a.Notes.Fail, "; "))
		}
		if strings.Contains(strings.Join(a.Notes.Warn, " "), "CVE-2023-48795") {
			terrapin = append(terrapin, a.Algorithm)
		}
	}
	if len(failed) > 0 {
		f := asVariant("failed", library.Check("ssh-policy"))
		f.Evidence = strings.Join(failed, "\n")
		found = append(found, f)
	}
	if len(terrapin) > 0 {
		f := asVariant("terrapin", library.Check("ssh-terrapin"))
		f.Evidence = strings.Join(terrapin, "\n")
		found = append(found, f)
	}
	for _, cve := range r.CVEs {
		found = append(found, findings.Finding{
			Check: "cves", Variant: cve.Name, Title: cve.Name + " in " + bound.Line(r.Banner.Software, bound.Word), CVSS: parseScore(cve.CVSSv2.String()), CVEs: []string{cve.Name},
			Description: bound.Paragraphs(cve.Description, byVersionOnly.Description), Impact: byVersionOnly.Impact, Remediation: byVersionOnly.Remediation,
			Evidence: r.Banner.Raw,
		})
	}
	return found
}
