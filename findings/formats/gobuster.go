package formats

import (
	"regexp"
	"strings"

	"engage/findings"
)

var (
	gobusterMark = regexp.MustCompile(`(?m)^(?:Gobuster v\d|(?:Found: )?\S+(?: +\(Status: \d{3}\)| Status: \d{3} \[Size: ))`)
	gobusterURL  = regexp.MustCompile(`^\[\+\] (?:Url|Url/Domain) *: +(\S+)`)
	gobusterTime = regexp.MustCompile(`^(\d{4})/(\d\d)/(\d\d \S+) Starting gobuster`)
	gobusterMode = regexp.MustCompile(`Starting gobuster in (DNS|S3|GCS|TFTP|fuzzing)`)
	// The mode dir puts the status in brackets, and vhost does not.
	gobusterResult = regexp.MustCompile(`^(Found: |Missed: )?(\S.*?) +(\()?Status: (\d{3})\)?(?: \[Size: (\d+)\])?(?: \[--> (.*)\])?`)
)

// readGobuster reads the modes dir and vhost, from -o or from the terminal.
// Only the terminal's banner names the host.
func readGobuster(p *parser) error {
	base := ""
	return p.eachLine(func(line string) error {
		if m := gobusterURL.FindStringSubmatch(line); m != nil {
			base = withScheme(m[1])
		}
		if m := gobusterTime.FindStringSubmatch(line); m != nil {
			p.when = parseTime(strings.Join(m[1:], "-"))
		}
		if m := gobusterMode.FindStringSubmatch(line); m != nil {
			p.lose("engage reads gobuster's modes dir and vhost, and this is %s", m[1])
		}
		m := gobusterResult.FindStringSubmatch(strings.TrimSpace(line))
		if m == nil || m[1] == "Missed: " {
			return nil
		}
		g := page{url: m[2], Path: findings.Path{Status: number(m[4]), Size: number(m[5]), Redirect: m[6]}}
		if webURL.MatchString(g.url) {
			return p.page(g)
		}
		if base == "" {
			base = p.targetURL()
		}
		if m[3] == "" {
			name, _ := findings.Locate(g.url)
			g.url, g.Hostname = "", name.Hostname
		}
		g.url = strings.TrimSuffix(base, "/") + "/" + strings.TrimPrefix(g.url, "/")
		return p.page(g)
	})
}
