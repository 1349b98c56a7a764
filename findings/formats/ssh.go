package formats

import (
	"regexp"
	"strconv"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
)

// This file judges an SSH service in one way, whichever tool described it.

const removeAlgorithms = "Remove them from the server's configuration."

var weakSSH = []struct {
	list    string
	pattern *regexp.Regexp
	finding findings.Finding
}{
	{"kex_algorithms", regexp.MustCompile(`group1-sha1|group-exchange-sha1|rsa1024-sha1`), findings.Finding{
		Title: "SSH offers weak key exchange", Severity: findings.Low,
		Description: "These methods use a 1024-bit group or SHA-1.",
		References:  []string{"https://www.rfc-editor.org/rfc/rfc9142"},
	}},
	{"encryption_algorithms", regexp.MustCompile(`^(?:none$|arcfour|des|3des|blowfish|cast128)|-cbc`), findings.Finding{
		Title: "SSH offers weak ciphers", Severity: findings.Low,
		Description: "These ciphers are broken, have 64-bit blocks, or use CBC, which can leak plain text in SSH.",
	}},
	{"mac_algorithms", regexp.MustCompile(`^none$|md5|-96`), findings.Finding{
		Title: "SSH offers weak message authentication", Severity: findings.Low,
		Description: "These algorithms use MD5 or a shortened tag.",
	}},
}

// weakSSHAlgorithms judges the lists of algorithms that offered gives by their names in weakSSH.
func weakSSHAlgorithms(offered func(list string) []string) (found []findings.Finding) {
	for _, class := range weakSSH {
		weak := bound.List(offered(class.list), func(name string) string {
			if !class.pattern.MatchString(name) {
				return ""
			}
			return name
		})
		if f := class.finding; len(weak) > 0 {
			f.Weakness, f.Variant, f.CWEs = "ssh-"+class.list, class.list, []string{"CWE-327"}
			f.Evidence, f.Remediation = strings.Join(weak, "\n"), removeAlgorithms
			found = append(found, f)
		}
	}
	return found
}

// weakSSHKey gives a finding or none.
func weakSSHKey(kind string, bits int) []findings.Finding {
	if strings.HasPrefix(kind, "rsa-sha2-") { // the same key, with another hash
		kind = "ssh-rsa"
	}
	severity := rateKey(map[string]string{"ssh-rsa": "rsa", "ssh-dss": "dsa"}[kind], bits)
	if severity == findings.Info {
		return nil
	}
	return []findings.Finding{{
		Weakness: "ssh-key-" + kind, Title: "SSH host key is weak (" + kind + ")", Severity: severity, Variant: kind, CWEs: []string{"CWE-326"},
		Description: "The key has " + strconv.Itoa(bits) + " bits. Whoever breaks it can pose as the server.",
		Remediation: "Replace it with an Ed25519 key, or RSA of at least 3072 bits.",
	}}
}
