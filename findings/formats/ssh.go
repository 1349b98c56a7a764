package formats

import (
	"regexp"
	"strconv"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
	"engage/findings/library"
)

// This file judges an SSH service in one way, whichever tool described it.

var weakSSH = []struct {
	list    string
	pattern *regexp.Regexp
	finding findings.Finding
}{
	{"kex_algorithms", regexp.MustCompile(`group1-sha1|group-exchange-sha1|rsa1024-sha1`), library.Check("ssh-key-exchange")},
	{"encryption_algorithms", regexp.MustCompile(`^(?:none$|arcfour|des|3des|blowfish|cast128)|-cbc`), library.Check("ssh-ciphers")},
	{"mac_algorithms", regexp.MustCompile(`^none$|md5|-96`), library.Check("ssh-macs")},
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
			f.Weakness, f.Variant, f.Evidence = "ssh-"+class.list, class.list, strings.Join(weak, "\n")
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
	f := asVariant(kind, weakness("ssh-host-key", "ssh-key-"+kind))
	f.Title, f.Severity = f.Title+" ("+kind+")", severity
	f.Description += " It has " + strconv.Itoa(bits) + " bits."
	return []findings.Finding{f}
}
