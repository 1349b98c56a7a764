package formats

import (
	"regexp"
	"slices"
	"strings"

	"engage/findings"
)

func judgeSSHAlgorithms(r scriptResult) (found []findings.Finding, done bool) {
	found = weakSSHAlgorithms(func(list string) []string {
		// Where the two directions differ, nmap lists each under a longer key.
		return slices.Concat(r.child(list).values(), r.child(list+"_client_to_server").values(), r.child(list+"_server_to_client").values())
	})
	return found, len(r.child("kex_algorithms").Elements) > 0
}

func judgeSSHKeys(r scriptResult) (found []findings.Finding, done bool) {
	for _, key := range r.Tables {
		bits := number(table(key).value("bits"))
		found, done = append(found, weakSSHKey(table(key).value("type"), bits)...), done || bits > 0
	}
	return found, done
}

// A phrase judges a script that gives its verdict in words. Most print nothing
// about a sound service, and have no words for clean.
type phrase struct {
	weak, clean string
	finding     findings.Finding
}

func (p phrase) judge(r scriptResult) (found []findings.Finding, done bool) {
	if holds(r.output, p.weak) {
		return []findings.Finding{p.finding}, true
	}
	return nil, holds(r.output, p.clean)
}

// holds reports whether the output has any of the phrases, which "|" parts.
func holds(output, phrases string) bool {
	return phrases != "" && slices.ContainsFunc(strings.Split(phrases, "|"), func(s string) bool { return strings.Contains(output, s) })
}

var phrases = map[string]phrase{
	"smb-security-mode":  {"message_signing: disabled|message_signing: supported", "message_signing: required", smbSigning},
	"smb2-security-mode": {"but not required|signing is disabled", "enabled and required", smbSigning},
	"smb-protocols":      {"(SMBv1)", "dialects:", smb1},
	"sslv2":              {"SSLv2 supported", "", oldProtocols["SSLv2"]},
	"ssl-known-key": {"Found in ", "", findings.Finding{
		Title: "TLS private key is publicly known", Severity: findings.High, CWEs: []string{"CWE-321"},
		Description: "The key is in a public collection, so anyone can pose as the service.",
		Remediation: "Make a new key and certificate.",
	}},
	"sshv1": {"Server supports SSHv1", "", findings.Finding{
		Title: "SSH 1 is accepted", Severity: findings.High, CWEs: []string{"CWE-327"},
		Description: "Version 1 of SSH does not protect a session's integrity.",
		Remediation: "Offer only version 2.",
	}},
	"ftp-anon": {"Anonymous FTP login allowed", "", anonymousFTP},
	"mysql-empty-password": {"account has empty password", "", findings.Finding{
		Title: "MySQL account has no password", Severity: findings.High, CWEs: []string{"CWE-258"},
		Description: "Anyone who reaches the port can log in to the database.",
		Remediation: "Set a password, or remove the account.",
	}},
	"smtp-open-relay": {"Server is an open relay", "isn't an open relay|doesn't seem to be an open relay", findings.Finding{
		Title: "SMTP server relays for anyone", Severity: findings.High,
		Description: "It accepted mail between outside addresses without authentication.",
		Remediation: "Relay only for authenticated users.",
	}},
	"dns-recursion": {"Recursion appears to be enabled", "", findings.Finding{
		Title: "DNS server offers recursion", Severity: findings.Low,
		Description: "If strangers can reach it, they can use it to amplify floods, and probe its cache.",
		Remediation: "Offer recursion only to the networks that need it.",
	}},
	"redis-info":        {"Version: ", "Authentication required", openRedis},
	"memcached-info":    {"Process ID: ", "", openStore("Memcached")},
	"mongodb-info":      {"opcounters", "requires authentication|not authorized", openStore("MongoDB")}, // its build it tells anyone
	"mongodb-databases": {"sizeOnDisk = ", "requires authentication|not authorized", openStore("MongoDB")},
	"couchdb-databases": {"1 = ", "error = unauthorized", openStore("CouchDB")},
	"http-trace":        {"TRACE is enabled", "", httpTrace},
}

var gitFolder = regexp.MustCompile(`(?m)^\s*\S+?:\d+(/\S*?)\.git/`)

func judgeGit(r scriptResult) (found []findings.Finding, done bool) {
	if !holds(r.output, "Git repository found") {
		return nil, false
	}
	folder := "/"
	if m := gitFolder.FindStringSubmatch(r.output); m != nil {
		folder = m[1]
	}
	return []findings.Finding{at(folder, servedGit)}, true
}
