// Package draft writes scope files: from targets on a command line, and from
// the lists that clients send.
//
// An import goes from cells, to the meaning of each section and column, to entries.
// It errs one way only. A target that cannot be kept exactly is left out, and an
// exclusion is widened. What is not understood, and could mean "do not touch", is a
// [Question].
package draft

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"engage/scope"
)

// A Draft is a scope file in the making.
type Draft struct {
	Name string
	// Reference is scope.NoReference if it is empty.
	Reference string
	Uplink    string
	// Ports is nil in an entry that names none.
	Targets, Exclude []scope.Entry
}

// YAML returns the draft as a commented scope file, with a plan. A draft
// without targets gives only its exclude key, to paste into another file.
func (d *Draft) YAML() []byte {
	var b strings.Builder
	if len(d.Targets) == 0 {
		writeEntries(&b, "exclude", d.Exclude)
		return []byte(b.String())
	}
	fmt.Fprintf(&b, head, scope.Version, scalar(d.Name), scalar(cmp.Or(d.Reference, scope.NoReference)))
	writeEntries(&b, "targets", d.Targets)
	b.WriteString("\n# Exclusions always win.\n")
	if len(d.Exclude) == 0 {
		b.WriteString("# exclude:\n#   - {host: 192.0.2.10, ports: [5432], reason: production database}\n")
	} else {
		writeEntries(&b, "exclude", d.Exclude)
	}
	b.WriteString("\n# The way out. Private targets need one: the client's VPN, or host for the worker's own routes.\n")
	if d.Uplink == "" {
		b.WriteString("# uplink: host\n")
	} else {
		fmt.Fprintf(&b, "uplink: %s\n", scalar(d.Uplink))
	}
	b.WriteString(tail)
	return []byte(b.String())
}

const head = `# Check this file with "engage scope check", then run it with "engage start".
version: %d
name: %s
authorization:
  reference: %s   # the contract or letter that permits this test
  # client: Example Corp
  # contact: soc@example.com
# objective: Find what these hosts expose.

# Without a window, the engagement may send for 7 days from its start.
# window:
#   start: 2027-01-11
#   end: 2027-01-22
#   timezone: Europe/Berlin
#   hours: Mon-Fri 08:00-18:00

# A target without ports has every TCP and UDP port, and ping.
`

const tail = `
limits:
  packets_per_second: 1000
  # To each address. A fragile one can have less, as in {host: 192.0.2.7, packets_per_second: 20}.
  per_target: {packets_per_second: 300}

# "engage start" runs these steps in order. Without a plan, nothing is sent.
plan:
  - discover            # which addresses of a range answer ping or a few common ports
  - nmap:               # the 1,000 commonest TCP ports of those that do
      services: true
      # silent: true    # scan the silent addresses all the same
      # ports: 1-65535
  - checks              # the safe checks that fit each service: TLS, SSH, FTP, SMB, HTTP, data stores
  # - {each: http, toolkit: web, run: 'whatweb --log-json out/whatweb.json "$URL"'}
`

func writeEntries(b *strings.Builder, key string, entries []scope.Entry) {
	b.WriteString(key + ":\n")
	seen := map[string]bool{}
	for _, e := range entries {
		text := scalar(e.Host)
		more := ""
		if e.Ports != nil && !e.Ports.IsAll() {
			more += ", ports: [" + e.Ports.String() + "]"
		}
		if len(e.Paths) > 0 {
			var paths []string
			for _, path := range e.Paths {
				paths = append(paths, strconv.Quote(path))
			}
			more += ", paths: [" + strings.Join(paths, ", ") + "]"
		}
		if e.Reason != "" {
			more += ", reason: " + scalar(e.Reason)
		}
		if more != "" {
			text = "{host: " + text + more + "}"
		}
		if !seen[text] {
			seen[text] = true
			b.WriteString("  - " + text + "\n")
		}
	}
}

var needsNoQuotes = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]*$`)

// scalar writes text so that it stays one value. Go's escapes are YAML's too.
func scalar(text string) string {
	if needsNoQuotes.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}
