package formats

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
)

// A page is what a web tool learnt from one URL. It belongs to its service, and
// is a finding only if it exposes something.
type page struct {
	url     string // or only a path, if the report names no host
	address string // if the tool says which it connected to
	findings.Path
	listed       bool // the tool saw a listing of the folder
	server       string
	technologies []findings.Technology
}

var webURL = regexp.MustCompile(`^(?i:(https?))://[^/?#]+([^#]*)`)

func (p *parser) page(g page) error {
	s := findings.Service{Name: "http", Product: g.server, Technologies: g.technologies}
	g.Path.Path = g.url
	location := g.url
	if m := webURL.FindStringSubmatch(g.url); m != nil {
		s.Asset, location = findings.Locate(g.url)
		s.Address, s.TLS = cmp.Or(s.Address, findings.ParseAddress(g.address)), strings.EqualFold(m[1], "https")
		g.Path.Path = "/" + strings.TrimPrefix(m[2], "/")
	} else if !p.summary.NeedsTarget {
		return errors.New("it has no http or https URL")
	}
	g.Hostname = cmp.Or(g.Hostname, s.Hostname)
	for i := range s.Technologies {
		s.Technologies[i].Hostname = g.Hostname
	}
	if g.Status != 0 || g.listed || strings.HasSuffix(g.Path.Path, "/") && g.Path.Path != "/" {
		s.Paths = []findings.Path{g.Path}
	}
	p.gather(s)
	if f, exposes := g.exposure(); exposes {
		f.Asset, f.Location = s.Asset, location
		f.Hostname = g.Hostname
		if _, folder, _ := strings.Cut(f.Weakness, " "); f.Check == servedGit.Weakness {
			f.Location = strings.TrimSuffix(location, g.Path.Path) + folder + ".git/" // one finding, however many of its files were tried
		}
		p.finding(f)
	}
	return nil
}

// An exposure is a path that gives something away if it is served.
type exposure struct {
	pattern *regexp.Regexp // its first group is the folder
	finding findings.Finding
}

var exposures = []exposure{
	{regexp.MustCompile(`^(.*/)\.git(?:/.*)?$`), servedGit},
	{regexp.MustCompile(`^(.*/)(?:\.svn|\.hg|\.bzr|CVS)/(?:entries|Entries|Root|wc\.db|requires|branch-format)?$`), weakness("served-repository", "served-repository")},
	{regexp.MustCompile(`^(.*/(?:\.env(?:\.(?:local|prod|production))?|\.htpasswd|\.netrc|\.aws/credentials|id_(?:rsa|dsa|ecdsa|ed25519)))$`), weakness("served-secrets", "served-secrets")},
	{regexp.MustCompile(`(?i)^(.*(?:\.(?:sql(?:\.gz)?|bak|swp)|\.(?:php|aspx?|jsp|config)(?:~|\.old|\.orig)|/backups?\.(?:zip|tgz|tar(?:\.gz)?)))$`), weakness("served-backup", "served-backup")},
	{regexp.MustCompile(`^(.*/(?:server-status|server-info|phpinfo\.php|actuator/(?:env|heapdump)))/?$`), weakness("served-diagnostics", "served-diagnostics")},
}

var folderListing = weakness("folder-listing", "folder-listing")

// at makes a weakness that of one folder or file, since a service may have it in several.
func at(path string, f findings.Finding) findings.Finding {
	f.Weakness += " " + path
	return f
}

// exposure judges by status and name alone. A redirect or a refusal serves nothing.
func (g page) exposure() (f findings.Finding, exposes bool) {
	path, _, _ := strings.Cut(bound.Line(g.Path.Path, bound.URL), "?")
	listed := g.listed || g.Status == 200 && strings.HasPrefix(g.Title, "Index of /")
	if !listed && g.Status != 200 {
		return f, false
	}
	for _, e := range exposures {
		if m := e.pattern.FindStringSubmatch(path); m != nil {
			f, exposes = at(m[1], e.finding), true
			f.Check = e.finding.Weakness
			break
		}
	}
	if !exposes && listed {
		f, exposes = at(path, folderListing), true
		f.Check = folderListing.Weakness
	}
	f.Evidence = fmt.Sprintf("%s answered with status 200 and %d bytes. The tool did not check what they hold.", g.url, g.Size)
	if listed {
		f.Evidence = g.url + " answered with a list of its files."
	}
	return f, exposes
}
