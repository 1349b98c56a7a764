package formats

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"engage/findings"
)

// An Origin is what is known of a report from outside it. It gives a host to
// the reports that name none.
type Origin struct {
	Target  string   // as a person gave it: a URL, or a host and port
	Command []string // that of the run which left the file
	File    string   // the file's name
}

var (
	commandEnd = regexp.MustCompile(`;|&&|\|\|?|\n`)
	urlFlag    = regexp.MustCompile(`\s--?(?:u|url)[\s=]+["']?([^\s"']+)`)
)

// target returns what a tool was aimed at. Where a script ran it more than once,
// the file's name must tell which time: a host is never guessed.
func (o Origin) target(tool string) string {
	if o.Target != "" {
		return o.Target
	}
	var all, ofFile []string
	for _, command := range commandEnd.Split(strings.Join(o.Command, " "), -1) {
		_, flags, isTool := strings.Cut(command, tool)
		m := urlFlag.FindStringSubmatch(flags)
		if !isTool || m == nil {
			continue
		}
		all = append(all, m[1])
		asset, _ := findings.Locate(m[1])
		writesFile := slices.ContainsFunc(strings.Fields(flags), func(word string) bool {
			word = strings.Trim(word, `"'`)
			return word == o.File || strings.HasSuffix(word, "/"+o.File) || strings.HasSuffix(word, "="+o.File)
		})
		// sqlmap keeps each host's log in a folder of that name.
		if writesFile || path.Base(path.Dir(o.File)) == asset.Address+asset.Hostname {
			ofFile = append(ofFile, m[1])
		}
	}
	for _, urls := range [][]string{ofFile, all} {
		if urls = slices.Compact(urls); len(urls) == 1 && !strings.ContainsAny(urls[0], "$`{") {
			return urls[0]
		}
	}
	return ""
}

// target returns the target of a report that names none, or warns once and returns "".
func (p *parser) target() string {
	if p.origin.Target == "" && !p.summary.NeedsTarget {
		p.origin.Target = p.origin.target(p.summary.Format)
		if p.summary.NeedsTarget = p.origin.Target == ""; p.summary.NeedsTarget {
			p.warn("this output of %s names no host: import it, and give the target that was scanned", p.summary.Format)
		}
	}
	return p.origin.Target
}

// targetURL is target for a web tool. Like those, it takes a bare host for HTTP.
func (p *parser) targetURL() string { return withScheme(p.target()) }

func withScheme(target string) string {
	if target == "" || strings.Contains(target, "://") {
		return target
	}
	return "http://" + target
}
