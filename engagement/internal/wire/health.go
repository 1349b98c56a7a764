package wire

import (
	"net/netip"
	"slices"
	"time"

	"engage/engagement/health"
)

// ReportHealth gives a server what a worker's probes have shown, and fetches what others have.
const ReportHealth Method[HealthReport, WatchList] = "health"

// MaxWatched is the most services in one report or list.
const MaxWatched = 1000

// A Watched is a watched service, as a server keeps it.
type Watched struct {
	Address netip.Addr `json:"address"`
	Port    int        `json:"port"`
	// Name is the first target's name that led to it, and Aliases are the others.
	Name    string   `json:"name,omitempty"`
	Aliases []string `json:"aliases,omitempty"`
	// Found says that the plan has found it.
	Found bool `json:"found,omitempty"`
	// Reopened counts how often its host was opened again. What a worker saw
	// under a lower count is out of date.
	Reopened int `json:"reopened,omitempty"`
	// Armed says that it has been up since then, so that it can fail.
	Armed    bool           `json:"armed,omitempty"`
	Baseline health.Reading `json:"baseline"`
	Last     health.Reading `json:"last"`
	// Tested is when a test last sent to its host. A report has it since the flows may be stored before the service is.
	Tested *time.Time `json:"tested,omitempty"`
}

// At returns the service's address and port.
func (w Watched) At() netip.AddrPort { return netip.AddrPortFrom(w.Address, uint16(w.Port)) }

// Merge adds to what is known of how the service was come by, and reports whether any of that is new.
func (w *Watched) Merge(found bool, names ...string) (news bool) {
	news, w.Found = found && !w.Found, found || w.Found
	for _, name := range names {
		switch {
		case name == "" || name == w.Name || slices.Contains(w.Aliases, name):
		case w.Name == "":
			w.Name, news = name, true
		default:
			w.Aliases, news = append(slices.Clip(w.Aliases), name), true
		}
	}
	return news
}

// Names returns those that lead to the service. The first may be empty.
func (w Watched) Names() []string { return append([]string{w.Name}, w.Aliases...) }

// A HealthReport holds the services of which a worker has news. It can be repeated.
type HealthReport struct {
	Engagement string `json:"engagement"`
	// Serial is that of the last list that the worker has.
	Serial   int64     `json:"serial"`
	Services []Watched `json:"services,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
	// Blind says that every host has just fallen silent, so that none can be judged.
	Blind bool `json:"blind,omitempty"`
}

// A Failure asks for the host of one of a report's services to be shut.
type Failure struct {
	Service netip.AddrPort `json:"service"`
	Fault   string         `json:"fault"`
	// Ago is how long it is since the service was last well. The worker's clock may be wrong.
	Ago time.Duration `json:"ago"`
}

// A WatchList holds the services that have changed since a report's serial, up to its own.
type WatchList struct {
	Serial   int64     `json:"serial"`
	Services []Watched `json:"services,omitempty"`
}
