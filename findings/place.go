package findings

import (
	"fmt"
	"strings"

	"engage/findings/internal/bound"
)

// A Place is somewhere that a finding is.
type Place struct {
	Asset
	Location string `json:"location,omitempty"` // a URL, or a file and line
}

// ParsePlace is [ParseTarget] for what a person writes. A URL keeps its path,
// query and fragment as they were typed, since the reader has to get there.
func ParsePlace(target string) (Place, error) {
	target = Clean(target)
	asset, location, err := ParseTarget(target)
	if err != nil || location == "" {
		return Place{Asset: asset}, err
	}
	scheme, normal, _ := strings.Cut(location, "://")
	authority, _, _ := strings.Cut(normal, "/")
	_, typed, _ := strings.Cut(target, "://")
	path := strings.TrimPrefix(typed[strings.IndexAny(typed+"/", "/?#"):], "/")
	location = scheme + "://" + authority + "/" + path
	if location != bound.Line(location, bound.URL) {
		return Place{}, fmt.Errorf("%.60q is no target: a URL is one line of at most %d bytes", target, bound.URL)
	}
	return Place{asset, location}, nil
}

// Place returns where the finding is.
func (f Finding) Place() Place { return Place{f.Asset, f.Location} }

// String gives the place as people write it: its location, or else its endpoint.
func (p Place) String() string {
	if p.Location != "" {
		return p.Location
	}
	return p.Endpoint()
}

// Is reports whether a person means this place by target: as it is shown, or by
// either its address or its name.
func (p Place) Is(target string) bool {
	if strings.TrimSpace(target) == p.String() {
		return true
	}
	given, err := ParsePlace(target)
	return err == nil && given.Location == p.Location && given.SameService(p.Asset)
}
