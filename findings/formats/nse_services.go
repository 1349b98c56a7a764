package formats

import (
	"regexp"
	"slices"
	"strings"

	"engage/findings"
	"engage/findings/library"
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
	"smb-security-mode":    {"message_signing: disabled|message_signing: supported", "message_signing: required", smbSigning},
	"smb2-security-mode":   {"but not required|signing is disabled", "enabled and required", smbSigning},
	"smb-protocols":        {"(SMBv1)", "dialects:", smb1},
	"sslv2":                {"SSLv2 supported", "", oldProtocols["SSLv2"]},
	"ssl-known-key":        {"Found in ", "", library.Check("tls-known-key")},
	"sshv1":                {"Server supports SSHv1", "", library.Check("ssh-1")},
	"ftp-anon":             {"Anonymous FTP login allowed", "", anonymousFTP},
	"mysql-empty-password": {"account has empty password", "", library.Check("mysql-no-password")},
	"smtp-open-relay":      {"Server is an open relay", "isn't an open relay|doesn't seem to be an open relay", library.Check("smtp-open-relay")},
	"dns-recursion":        {"Recursion appears to be enabled", "", library.Check("dns-recursion")},
	"redis-info":           {"Version: ", "Authentication required", openRedis},
	"memcached-info":       {"Process ID: ", "", openStore("Memcached")},
	"mongodb-info":         {"opcounters", "requires authentication|not authorized", openStore("MongoDB")}, // its build it tells anyone
	"mongodb-databases":    {"sizeOnDisk = ", "requires authentication|not authorized", openStore("MongoDB")},
	"couchdb-databases":    {"1 = ", "error = unauthorized", openStore("CouchDB")},
	"http-trace":           {"TRACE is enabled", "", httpTrace},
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
