package formats

import (
	"strings"

	"engage/findings"
	"engage/findings/library"
)

// weakness returns one of engage's own checks, whose words are in package library,
// under a name by which other tools' findings join it. That name is stored, and must not change.
func weakness(check, name string) findings.Finding {
	f := library.Check(check)
	f.Weakness = name
	return f
}

// asVariant sets which of a check's results f is.
func asVariant(name string, f findings.Finding) findings.Finding {
	f.Variant = name
	return f
}

// These are weaknesses that more than one tool reports.
var (
	smbSigning   = weakness("smb-signing", "smb-signing")
	smb1         = weakness("smb-1", "smb-1")
	anonymousFTP = weakness("ftp-anonymous", "ftp-anonymous")
	servedGit    = weakness("served-git", "served-git")
	httpTrace    = weakness("http-trace", "http-trace")
	openRedis    = openStore("Redis")
)

const openStorePrefix = "no-password-"

func openStore(product string) findings.Finding {
	f := weakness("no-password", openStorePrefix+strings.ToLower(product))
	f.Title = product + " answers without a password"
	return f
}

var byVersionOnly = library.Check("known-by-version")
