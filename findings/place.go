package findings

// A Place is somewhere that a finding is.
type Place struct {
	Asset
	Location string `json:"location,omitempty"` // a URL, or a file and line
}

// String gives the place as people write it: its location, or else its endpoint.
func (p Place) String() string {
	if p.Location != "" {
		return p.Location
	}
	return p.Endpoint()
}
