package formats

import (
	"strings"

	"engage/findings"
)

// These are weaknesses that more than one tool reports. The name in Weakness is
// stored, and must not change.

var smbSigning = findings.Finding{
	Weakness: "smb-signing", Title: "SMB signing is not required", Severity: findings.Medium,
	Description: "Someone on the network can relay another user's authentication to this host.",
	Remediation: "Require SMB signing.",
}

var smb1 = findings.Finding{
	Weakness: "smb-1", Title: "SMB 1 is accepted", Severity: findings.Medium,
	Description: "SMB 1 is deprecated, and lacks the protections of later versions against tampering and downgrade.",
	Remediation: "Turn SMB 1 off.",
}

var anonymousFTP = findings.Finding{
	Weakness: "ftp-anonymous", Title: "FTP allows anonymous login", Severity: findings.Medium, CWEs: []string{"CWE-306"},
	Description: "Anyone who reaches the port can log in.",
	Remediation: "Turn anonymous login off, unless all that it serves is meant to be public.",
}

var servedGit = findings.Finding{
	Weakness: "served-git", Title: "Git repository is served over HTTP", Severity: findings.Medium, CWEs: []string{"CWE-527"},
	Description: "Its files give away source code, history and any secrets committed to it.",
	Remediation: "Remove .git from the web root, and replace the secrets that it held.",
}

var httpTrace = findings.Finding{
	Weakness: "http-trace", Title: "HTTP TRACE is enabled", Severity: findings.Low,
	Description: "The server echoes requests, with any headers that a proxy has added.",
	Remediation: "Turn the TRACE method off.",
}

var openRedis = openStore("Redis")

const openStorePrefix = "no-password-"

func openStore(product string) findings.Finding {
	return findings.Finding{
		Weakness: openStorePrefix + strings.ToLower(product), Title: product + " answers without a password", Severity: findings.High, CWEs: []string{"CWE-306"},
		Description: "Anyone who reaches the port can give it commands, and so can probably read and change its data.",
		Remediation: "Require authentication, and let only the hosts that need the port reach it.",
	}
}

const byVersionOnly = "The version that the service announces is listed in this advisory. Nothing else was tested, " +
	"and distributions often fix a flaw without changing the version."
