package findings

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"engage/findings/internal/bound"
)

// What one service or host holds at most.
const (
	MaxScripts      = 128
	MaxPaths        = 1000
	maxTechnologies = 128
	maxPath         = 512
)

// A Service is an open port. It has no address if the scanner knew it only by name.
type Service struct {
	Asset
	Names   []string `json:"names,omitempty"` // all that it was scanned under, if there are several
	Name    string   `json:"name,omitempty"`  // such as "http"
	Product string   `json:"product,omitempty"`
	Version string   `json:"version,omitempty"`
	Info    string   `json:"info,omitempty"`
	TLS     bool     `json:"tls,omitempty"`
	Probed  bool     `json:"probed,omitempty"` // by nmap; otherwise Name may be a guess from the port's number
	Banner  string   `json:"banner,omitempty"`
	CPEs    []string `json:"cpes,omitempty"`
	Scripts []Script `json:"scripts,omitempty"`

	Technologies []Technology `json:"technologies,omitempty"`
	Paths        []Path       `json:"paths,omitempty"`
	PathsCut     bool         `json:"paths_cut,omitempty"` // there are more, in the reports

	// Seen is when the scan saw it, or zero if the report does not say.
	Seen time.Time `json:"-"`
}

// A Script is the output of one nmap script. Like a [Path] and a [Technology],
// it holds the name that was asked for: one address answers each name differently.
type Script struct {
	ID       string `json:"id"`
	Hostname string `json:"hostname,omitempty"`
	Output   string `json:"output"`
}

// A Path is what a web service answered to one request.
type Path struct {
	Hostname string `json:"hostname,omitempty"`
	Path     string `json:"path"`
	Status   int    `json:"status,omitempty"`
	Size     int    `json:"size,omitempty"`
	Redirect string `json:"redirect,omitempty"`
	Title    string `json:"title,omitempty"`
}

// String gives the path with its answer: "/admin (301, to /admin/)".
func (p Path) String() string {
	var answer []string
	if p.Status != 0 {
		answer = append(answer, strconv.Itoa(p.Status))
	}
	if p.Redirect != "" {
		answer = append(answer, "to "+p.Redirect)
	}
	if p.Title != "" {
		answer = append(answer, `"`+p.Title+`"`)
	}
	return withAside(p.Path, strings.Join(answer, ", "))
}

func withAside(s, aside string) string {
	if aside == "" {
		return s
	}
	return s + " (" + aside + ")"
}

// A Technology is something that a web service runs, or stands behind.
type Technology struct {
	Hostname string `json:"hostname,omitempty"`
	Name     string `json:"name"`
	Version  string `json:"version,omitempty"`
	Detail   string `json:"detail,omitempty"`
}

// String gives the technology as people name it: "PHP 8.2".
func (t Technology) String() string {
	return withAside(strings.TrimSpace(t.Name+" "+t.Version), t.Detail)
}

// Key is the service's identity: its address or else its name, its protocol and its port.
func (s Service) Key() string {
	a := s.Asset.Normal()
	return key("service", cmp.Or(a.Address, a.Hostname), a.Protocol, strconv.Itoa(a.Port))
}

// Normal returns the service with bounded, clean text, and each path and technology once.
func (s Service) Normal() Service {
	name := func(text string) string { return bound.Line(text, bound.Name) }
	s.Asset = s.Asset.Normal()
	s.Name, s.Product, s.Version, s.Info = bound.Line(s.Name, bound.Word), name(s.Product), name(s.Version), name(s.Info)
	s.Banner, s.CPEs = bound.Text(s.Banner, bound.Prose), bound.List(s.CPEs, name)
	s.Paths, s.PathsCut = mergePaths(nil, s.Paths)
	for i, p := range s.Paths {
		s.Paths[i] = p.Normal()
	}
	s.Technologies = mergeTechnologies(nil, s.Technologies)
	for i, t := range s.Technologies {
		s.Technologies[i] = t.Normal()
	}
	return s
}

// Normal returns the path with bounded, clean text.
func (p Path) Normal() Path {
	p.Hostname, p.Path = NormalName(p.Hostname), bound.Identifier(p.Path, maxPath)
	p.Redirect, p.Title = bound.Line(p.Redirect, bound.Name), bound.Line(p.Title, bound.Name)
	return p
}

// Normal returns the technology with bounded, clean text.
func (t Technology) Normal() Technology {
	return Technology{NormalName(t.Hostname), bound.Line(t.Name, bound.Name), bound.Line(t.Version, bound.Word), bound.Line(t.Detail, bound.Name)}
}

// Merge returns s brought up to date by a later sighting of the same service.
// A quick scan does not erase what a thorough one found.
func (s Service) Merge(later Service) Service {
	if names := bound.List(slices.Concat([]string{later.Hostname, s.Hostname}, later.Names, s.Names), NormalName); len(names) > 1 {
		s.Names = names
	}
	s.Address, s.Hostname = cmp.Or(later.Address, s.Address), cmp.Or(later.Hostname, s.Hostname)
	switch {
	case s.Probed && (!later.Probed || later.repeats(s)):
	case later.Probed || later.Product != "":
		s.Name, s.Product, s.Version, s.Info = later.Name, later.Product, later.Version, later.Info
		s.TLS, s.Probed, s.CPEs = later.TLS, later.Probed, later.CPEs
	default:
		s.Name, s.TLS = cmp.Or(later.Name, s.Name), s.TLS || later.TLS
	}
	s.Banner = cmp.Or(later.Banner, s.Banner)
	s.Scripts, s.Technologies = mergeScripts(s.Scripts, later.Scripts), mergeTechnologies(s.Technologies, later.Technologies)
	paths, cut := mergePaths(s.Paths, later.Paths)
	s.Paths, s.PathsCut = paths, cut || s.PathsCut || later.PathsCut
	return s
}

// repeats reports whether s says in one string, as nmap's text outputs do, what parsed says in parts.
func (s Service) repeats(parsed Service) bool {
	return parsed.Version != "" && strings.HasPrefix(s.Product+" ", parsed.Product+" "+parsed.Version+" ")
}

func mergeScripts(earlier, later []Script) []Script {
	scripts, _ := mergeBy(earlier, later, MaxScripts, func(s Script) [2]string { return [2]string{s.Hostname, s.ID} })
	return scripts
}

func mergeTechnologies(earlier, later []Technology) []Technology {
	technologies, _ := mergeBy(earlier, later, maxTechnologies, func(t Technology) [2]string { return [2]string{t.Hostname, strings.ToLower(t.Name)} })
	return technologies
}

func mergePaths(earlier, later []Path) (paths []Path, cut bool) {
	return mergeBy(earlier, later, MaxPaths, func(p Path) [2]string { return [2]string{p.Hostname, p.Path} })
}

// mergeBy keeps the last item of each identity, and at most limit identities.
func mergeBy[T any](earlier, later []T, limit int, identity func(T) [2]string) (merged []T, cut bool) {
	at := map[[2]string]int{}
	for _, item := range slices.Concat(earlier, later) {
		i, known := at[identity(item)]
		switch {
		case known:
			merged[i] = item
		case len(merged) == limit:
			cut = true
		default:
			at[identity(item)] = len(merged)
			merged = append(merged, item)
		}
	}
	return merged, cut
}
