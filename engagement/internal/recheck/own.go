package recheck

import (
	"cmp"
	_ "embed" // for web.sh
	"net"
	"regexp"
	"strings"
	"sync"

	"engage/engagement"
	"engage/findings"
	"engage/findings/library"
	"engage/scope/plan"
)

//go:embed web.sh
var webScript []byte

// An own fills in one of engage's checks, for a finding as its scanner reported it.
type own func(c *Check, f findings.Finding)

// owns has the checks by the names of the library's write-ups. None guesses a
// password, writes anything, or fetches more than the first bytes of a file.
var owns = map[string]own{
	"served-git": web("git"), "served-repository": web("file"), "served-secrets": web("file"), "served-backup": web("file"),
	"served-diagnostics": web("file"), "folder-listing": web("listing"), "http-trace": web("trace"),

	"ssl-3": ciphers, "tls-1.0": ciphers, "tls-1.1": ciphers, "tls-broken-suites": ciphers, "tls-rc4": ciphers, "tls-sweet32": ciphers,
	"tls-small-group": ciphers, "tls-grade-c-d": ciphers, "tls-grade-e-f": ciphers,
	"ssl-2": nmap("ssl-enum-ciphers", "sslv2"), "tls-known-key": nmap("ssl-cert", "ssl-known-key"),
	"heartbleed": sslscan("heartbleed"), "tls-compression": sslscan("compression"), "tls-renegotiation": sslscan("renegotiation"),

	"certificate-expired": certificate, "certificate-not-yet-valid": certificate, "certificate-self-signed": certificate,
	"certificate-weak-key": certificate, "certificate-weak-signature": certificate,
	"certificate-untrusted": shell(`openssl s_client -brief -connect "$ENDPOINT" </dev/null`, `^Verification error`, `^Verification: OK`),
	"certificate-wrong-name": shell(`openssl s_client -connect "$ENDPOINT" </dev/null 2>/dev/null | openssl x509 -noout -checkhost "$HOST"`,
		`does NOT match certificate$`, `does match certificate$`),

	"ssh-key-exchange": algorithms, "ssh-ciphers": algorithms, "ssh-macs": algorithms, "ssh-host-key": nmap("ssh-hostkey"), "ssh-1": nmap("ssh2-enum-algos", "sshv1"),

	"smb-1": nmap("smb-protocols"), "smb-signing": nmap("smb2-security-mode", "smb-security-mode"), "smtp-open-relay": nmap("smtp-open-relay"),
	"no-password-redis": nmap("redis-info"), "no-password-mongodb": nmap("mongodb-info", "mongodb-databases"), "no-password-couchdb": nmap("couchdb-databases"),
	"no-password-memcached": shell(`printf 'stats\r\nquit\r\n' | nc -w 10 "$HOST" "$PORT"`, `^STAT pid `, `^CLIENT_ERROR unauthenticated`),
	// With -I no data connection is made, whose port the server would choose.
	"ftp-anonymous": shell(`curl -svgkI --ssl --max-time 30 --user anonymous:anonymous@ "ftp://$ENDPOINT/" 2>&1 | grep '^< [0-9]'`, `^< 230`, `^< 530`),
	"dns-recursion": shell(`dig "@$HOST" -p "$PORT" . NS`, `^;; flags:[a-z ]* ra[ ;]`, `^;; flags:( (qr|aa|tc|rd|ad|cd))+;`),
}

var ciphers, certificate, algorithms = nmap("ssl-enum-ciphers"), nmap("ssl-cert"), nmap("ssh2-enum-algos")

// byTitle leads from the title of a shipped write-up to its name.
var byTitle = sync.OnceValue(func() map[string]string {
	names := map[string]string{}
	for _, w := range library.WithShipped(nil) {
		names[w.Title()] = w.Name
	}
	return names
})

// nameOf returns the key in owns for a finding, if it has one.
func nameOf(f findings.Finding) string {
	weakness, _, _ := strings.Cut(f.Weakness, " ")
	switch {
	case owns[weakness] != nil:
		return weakness
	case strings.HasPrefix(weakness, "ssh-key-"):
		return "ssh-host-key"
	case f.Tool == "nmap" && f.Check == "http-git": // as version 0.1 stored it
		return "served-git"
	}
	return byTitle()[f.Title]
}

func (c *Check) useOwn(f findings.Finding) {
	name := nameOf(f)
	if c.Place.Port == 0 && strings.HasPrefix(name, "smb-") { // nmap's scripts give no port
		c.Place.Port, c.Place.Protocol = 445, "tcp"
		c.Env = variables(c.Place)
	}
	if owns[name] == nil || c.Env["HOST"] == "" || c.Env["HOST"][0] == '-' || c.Place.Port == 0 {
		return
	}
	owns[name](c, f)
	c.Own = c.Argv != nil
	// The tool that found it may have had a title of its own.
	if w, err := library.Find(library.WithShipped(nil), name); c.Report != nil && err == nil {
		c.Report.Title = w.Title()
	}
}

func (c *Check) endpoint() string { return net.JoinHostPort(c.Env["HOST"], c.Env["PORT"]) }

func web(kind string) own {
	return func(c *Check, f findings.Finding) {
		if c.Env["URL"] = urlOf(kind, "//"+c.endpoint(), f); c.Env["URL"] == "" {
			return
		}
		if at, _ := findings.Locate(f.Location); f.Location != "" && f.Hostname != "" && f.Hostname != at.Hostname {
			c.Env["SITE"] = f.Hostname // a virtual host that was asked for at an address
		}
		c.Argv, c.Scripts = []string{"sh", "web.sh", kind}, []engagement.File{{Path: "web.sh", Data: webScript}}
		c.Present.Output, c.Gone.Output = "^present: ", "^gone: "
	}
}

// urlOf returns what web.sh is to ask for, or nothing: a guess would be answered with 404, and pass for a fix.
func urlOf(kind, site string, f findings.Finding) string {
	_, path, _ := strings.Cut(f.Weakness, " ")
	location, _, _ := strings.Cut(f.Location, "?")
	folder, _, inGit := strings.Cut(location+"/", "/.git/")
	switch located := strings.HasPrefix(location, "http"); {
	case kind == "git" && located && inGit:
		return folder + "/.git/"
	case kind == "git" && !located && strings.HasSuffix(path, "/"): // nmap gives no URL
		return site + path + ".git/"
	case kind == "git" && !located && path == "":
		if m := gitFolder.FindStringSubmatch(f.Evidence); m != nil {
			return site + m[1]
		}
		return ""
	case kind == "trace" && !located:
		return site + "/"
	case kind == "git" || !located:
		return ""
	case kind == "listing" && strings.HasSuffix(path, "/"), repositoryFolder.MatchString(location): // a location has lost its last slash
		return strings.TrimSuffix(location, "/") + "/"
	}
	return location
}

var (
	gitFolder        = regexp.MustCompile(`:\d+(/(?:\S*/)?\.git/)`)
	repositoryFolder = regexp.MustCompile(`/(?:\.svn|\.hg|\.bzr|CVS)$`)
)

func shell(command, present, gone string) own {
	return func(c *Check, _ findings.Finding) {
		c.Argv, c.Env["ENDPOINT"], c.Direct = []string{"sh", "-c", command}, c.endpoint(), true
		c.Present.Output, c.Gone.Output = present, gone
	}
}

// nmap runs scripts against the one port. The first must come to a conclusion; others say nothing of a sound service.
func nmap(scripts ...string) own {
	return func(c *Check, f findings.Finding) {
		stay, text := plan.Stay()
		c.Argv = []string{"nmap", "-n", "-Pn", "-p", c.Env["PORT"], "-sV", "--version-light", "--script", strings.Join(scripts, ",") + "," + stay, "--script-timeout", "2m", "-oX", "out/check.xml"}
		if strings.Contains(cmp.Or(c.Place.Address, c.Env["HOST"]), ":") {
			c.Argv = append(c.Argv, "-6")
		}
		if c.Place.Hostname != "" {
			c.Argv = append(c.Argv, "--resolve-all")
		}
		c.Argv, c.Scripts, c.Direct = append(c.Argv, c.Env["HOST"]), []engagement.File{{Path: stay, Data: []byte(text)}}, true
		c.Report = &Report{Title: f.Title, Kind: f.Kind(), Address: f.Address, Concluded: scripts[0]}
	}
}

func sslscan(flaw string) own {
	return func(c *Check, f findings.Finding) {
		c.Argv, c.Toolkit, c.Direct = []string{"sslscan", "--no-ciphersuites", "--xml=out/check.xml", c.endpoint()}, "web", true
		c.Report = &Report{Title: f.Title, Kind: f.Kind(), Address: f.Address, Concluded: flaw}
	}
}

var webConclusion = regexp.MustCompile(`\A(?:present|gone|unknown): ([\w ,]{1,200})\n`)

// Explain returns the words in which web.sh gave its verdict, or else the reason that the caller has.
func Explain(output, reason string) string {
	if m := webConclusion.FindStringSubmatch(output); m != nil {
		return m[1]
	}
	return reason
}
