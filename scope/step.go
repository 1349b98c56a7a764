package scope

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// checkScripts has nmap's scripts for each kind of check. None guesses a
// password, writes anything, or has a service turn to a third party.
var checkScripts = map[string][]string{
	"ftp":    {"ftp-anon"},
	"http":   {"http-git", "http-title", "http-trace"},
	"smb":    {"smb-protocols", "smb-security-mode", "smb2-security-mode"},
	"ssh":    {"ssh-hostkey", "ssh2-enum-algos", "sshv1"},
	"stores": {"couchdb-databases", "memcached-info", "mongodb-databases", "mongodb-info", "redis-info"},
	"tls":    {"ssl-cert", "ssl-enum-ciphers", "ssl-known-key", "sslv2"},
}

func allChecks() []string { return slices.Sorted(maps.Keys(checkScripts)) }

// Scripts returns the nmap scripts, patterns and categories that the step may run.
func (step *Step) Scripts() (scripts []string) {
	if step.Nmap != nil {
		return step.Nmap.Scripts
	}
	for _, kind := range step.Checks {
		scripts = append(scripts, checkScripts[kind]...)
	}
	return scripts
}

// UsesServices reports whether the step works on what the scans before it found.
func (step *Step) UsesServices() bool { return step.Checks != nil || step.Each != nil }

// kind names a step that has no name.
func (step *Step) kind() string {
	switch {
	case step.Discover != nil:
		return "discover"
	case step.Nmap != nil:
		return "nmap"
	case step.Checks != nil:
		return "checks"
	case step.Each != nil:
		return "each"
	}
	return "run"
}

func (step *Step) describe() string {
	text := step.Run
	switch {
	case step.Discover != nil && step.Discover.Ports == nil:
		text = "find the addresses that answer ping or a few common ports"
	case step.Discover != nil:
		text = "find the addresses that answer " + step.Discover.Ports.String()
	case step.Nmap != nil:
		text = step.Nmap.describe()
	case step.Checks != nil:
		text = "check the services found, for " + strings.Join(step.Checks, ", ")
	case step.Each != nil:
		text = "for each service that fits " + strings.Join(step.Each, " or ") + ": " + text
	}
	return fmt.Sprintf("%s: %s (%s, %s)", step.Name, text, cmp.Or(step.Toolkit, "default toolkit"), shortDuration(step.Timeout))
}

func (n *Nmap) describe() string {
	var terms []string
	for _, r := range n.Asked() {
		if n.Lists(r.Proto) {
			terms = append(terms, r.String())
		} else {
			terms = append(terms, "common "+string(r.Proto)+" ports")
		}
	}
	text := "scan " + strings.Join(terms, ", ")
	if len(n.Targets) > 0 {
		text += " of " + joinEach(n.Targets, ", ", (*Entry).String)
	}
	if n.Silent {
		text += ", silent addresses too"
	}
	if n.Services {
		text += ", with services"
	}
	if len(n.Scripts) > 0 {
		text += ", with scripts " + strings.Join(n.Scripts, " ")
	}
	return text
}
