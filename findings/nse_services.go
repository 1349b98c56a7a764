package findings

import (
	"regexp"
	"strconv"
	"strings"
)

var weakSSH = []struct {
	list    string
	pattern *regexp.Regexp
	finding Finding
}{
	{"kex_algorithms", regexp.MustCompile(`group1-sha1|group-exchange-sha1|rsa1024-sha1`), Finding{
		Title: "SSH offers weak key exchange", Severity: Low,
		Description: "These methods use a 1024-bit group or SHA-1.",
		References:  []string{"https://www.rfc-editor.org/rfc/rfc9142"},
	}},
	{"encryption_algorithms", regexp.MustCompile(`^(?:none$|arcfour|des|3des|blowfish|cast128)|-cbc`), Finding{
		Title: "SSH offers weak ciphers", Severity: Low,
		Description: "These ciphers are broken, have 64-bit blocks, or use CBC, which can leak plain text in SSH.",
	}},
	{"mac_algorithms", regexp.MustCompile(`^none$|md5|-96`), Finding{
		Title: "SSH offers weak message authentication", Severity: Low,
		Description: "These algorithms use MD5 or a shortened tag.",
	}},
}

func judgeSSHAlgorithms(r scriptResult) (found []Finding, done bool) {
	for _, class := range weakSSH {
		var weak []string
		// Where the two directions differ, nmap lists each under a longer key.
		for _, direction := range []string{"", "_client_to_server", "_server_to_client"} {
			weak = append(weak, r.child(class.list+direction).values()...)
		}
		weak = list(weak, func(name string) string {
			if !class.pattern.MatchString(name) {
				return ""
			}
			return name
		})
		if f := class.finding; len(weak) > 0 {
			f.Variant, f.CWEs, f.Evidence = class.list, []string{"CWE-327"}, strings.Join(weak, "\n")
			f.Remediation = "Remove them from the server's configuration."
			found = append(found, f)
		}
	}
	return found, len(r.child("kex_algorithms").Elements) > 0
}

func judgeSSHKeys(r scriptResult) (found []Finding, done bool) {
	for _, key := range r.Tables {
		kind := table(key).value("type")
		bits, _ := strconv.Atoi(table(key).value("bits")) // 0 if unknown
		done = done || bits > 0
		if severity := rateKey(map[string]string{"ssh-rsa": "rsa", "ssh-dss": "dsa"}[kind], bits); severity != Info {
			found = append(found, Finding{
				Title: "SSH host key is weak (" + kind + ")", Severity: severity, Variant: kind, CWEs: []string{"CWE-326"},
				Description: "The key has " + strconv.Itoa(bits) + " bits. Whoever breaks it can pose as the server.",
				Remediation: "Replace it with an Ed25519 key, or RSA of at least 3072 bits.",
			})
		}
	}
	return found, done
}

// A phrase judges a script that gives its verdict in words. Most print nothing
// about a sound service, and have no words for clean.
type phrase struct {
	weak, clean string
	finding     Finding
}

func (p phrase) judge(r scriptResult) (found []Finding, done bool) {
	holds := func(phrases string) bool {
		for s := range strings.SplitSeq(phrases, "|") {
			if s != "" && strings.Contains(r.output, s) {
				return true
			}
		}
		return false
	}
	if holds(p.weak) {
		return []Finding{p.finding}, true
	}
	return nil, holds(p.clean)
}

var smbSigning = Finding{
	Title: "SMB signing is not required", Severity: Medium,
	Description: "Someone on the network can relay another user's authentication to this host.",
	Remediation: "Require SMB signing.",
}

var phrases = map[string]phrase{
	"smb-security-mode":  {"message_signing: disabled|message_signing: supported", "message_signing: required", smbSigning},
	"smb2-security-mode": {"but not required|signing is disabled", "enabled and required", smbSigning},
	"smb-protocols": {"(SMBv1)", "dialects:", Finding{
		Title: "SMB 1 is accepted", Severity: Medium,
		Description: "SMB 1 is deprecated, and lacks the protections of later versions against tampering and downgrade.",
		Remediation: "Turn SMB 1 off.",
	}},
	"sslv2": {"SSLv2 supported", "", Finding{
		Title: "SSL 2.0 is accepted", Severity: High, CWEs: []string{"CWE-327"},
		Description: "SSL 2.0 is broken, and exposes every other service that shares this key.",
		Remediation: useModernTLS, References: []string{"https://www.rfc-editor.org/rfc/rfc6176"},
	}},
	"ssl-known-key": {"Found in ", "", Finding{
		Title: "TLS private key is publicly known", Severity: High, CWEs: []string{"CWE-321"},
		Description: "The key is in a public collection, so anyone can pose as the service.",
		Remediation: "Make a new key and certificate.",
	}},
	"sshv1": {"Server supports SSHv1", "", Finding{
		Title: "SSH 1 is accepted", Severity: High, CWEs: []string{"CWE-327"},
		Description: "Version 1 of SSH does not protect a session's integrity.",
		Remediation: "Offer only version 2.",
	}},
	"ftp-anon": {"Anonymous FTP login allowed", "", Finding{
		Title: "FTP allows anonymous login", Severity: Medium, CWEs: []string{"CWE-306"},
		Description: "Anyone who reaches the port can log in.",
		Remediation: "Turn anonymous login off, unless all that it serves is meant to be public.",
	}},
	"mysql-empty-password": {"account has empty password", "", Finding{
		Title: "MySQL account has no password", Severity: High, CWEs: []string{"CWE-258"},
		Description: "Anyone who reaches the port can log in to the database.",
		Remediation: "Set a password, or remove the account.",
	}},
	"smtp-open-relay": {"Server is an open relay", "isn't an open relay|doesn't seem to be an open relay", Finding{
		Title: "SMTP server relays for anyone", Severity: High,
		Description: "It accepted mail between outside addresses without authentication.",
		Remediation: "Relay only for authenticated users.",
	}},
	"dns-recursion": {"Recursion appears to be enabled", "", Finding{
		Title: "DNS server offers recursion", Severity: Low,
		Description: "If strangers can reach it, they can use it to amplify floods, and probe its cache.",
		Remediation: "Offer recursion only to the networks that need it.",
	}},
	"http-git": {"Git repository found", "", Finding{
		Title: "Git repository is served over HTTP", Severity: Medium, CWEs: []string{"CWE-527"},
		Description: "Its files give away source code, history and any secrets committed to it.",
		Remediation: "Remove .git from the web root, and replace the secrets that it held.",
	}},
	"http-trace": {"TRACE is enabled", "", Finding{
		Title: "HTTP TRACE is enabled", Severity: Low,
		Description: "The server echoes requests, with any headers that a proxy has added.",
		Remediation: "Turn the TRACE method off.",
	}},
}
