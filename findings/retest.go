package findings

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// A Verdict is what a retest says of an earlier finding.
type Verdict string

// The verdicts.
const (
	Present    Verdict = "present"    // it was found again
	Fixed      Verdict = "fixed"      // the same check completed against the same, reachable asset, and did not find it
	Unverified Verdict = "unverified" // it was not found, and that proves nothing
)

// A Result is the verdict on one earlier finding.
type Result struct {
	Finding Finding `json:"finding"`
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"`
}

// A Retest judges earlier findings by the reports of a later run. A missing
// finding looks the same whether it was fixed or the host was off, so only a
// [Check] in a whole report makes it fixed.
type Retest struct {
	earlier   []*retested
	byKey     map[string][]*retested
	byKind    map[string][]*retested
	byCheck   map[Check][]*retested // without Location
	byAddress map[string][]*retested
	doubt     string
}

type retested struct {
	given, normal    Finding
	present, checked bool
	host             string // why the host was not tested, as far as a report says
	open             bool   // its port was seen open
}

// NewRetest starts a retest of the given findings.
func NewRetest(earlier []Finding) *Retest {
	r := &Retest{byKey: map[string][]*retested{}, byKind: map[string][]*retested{}, byCheck: map[Check][]*retested{}, byAddress: map[string][]*retested{}}
	for _, f := range earlier {
		e := &retested{given: f, normal: f.normalIdentity()}
		key, check := f.Key(), Check{Asset: e.normal.Asset, Tool: e.normal.Tool, ID: e.normal.Check}
		r.earlier = append(r.earlier, e)
		r.byKey[key] = append(r.byKey[key], e)
		if kind := f.Kind(); kind != "" {
			r.byKind[kind] = append(r.byKind[kind], e)
		}
		r.byCheck[check] = append(r.byCheck[check], e)
		r.byAddress[check.Address] = append(r.byAddress[check.Address], e)
	}
	return r
}

// Doubt rules out the verdict Fixed, for a reason such as "the run was
// throttled". Call it if the run was throttled, paused, blocked or cut short: a
// scanner takes a dropped probe for a refusal, and its report looks whole.
func (r *Retest) Doubt(reason string) { r.doubt = cmp.Or(r.doubt, reason, "the run was disturbed") }

// Read takes in one report of the later run, which read hands over. A file that
// gives [ErrNotReport] changes nothing.
func (r *Retest) Read(read func(Handler) (Summary, error)) (Summary, error) {
	summary, err := read(Handler{Host: r.host, Service: r.service, Finding: r.finding, Check: r.check})
	// Nmap writes a host whole or not at all, so a check and its findings are
	// never parted. In the other formats the lost record may be the finding.
	if !errors.Is(err, ErrNotReport) && (err != nil || summary.Partial && summary.Format != "nmap") {
		r.Doubt("the report is incomplete")
	}
	return summary, err
}

func (r *Retest) host(h Host) error {
	for _, e := range r.byAddress[h.Address] {
		switch f := e.normal; {
		case h.TimedOut:
			e.host = "the scanner gave up on the host"
		case !h.Up:
			e.host = "the host did not answer"
		case h.Scanned.Contains(f.Protocol, f.Port):
			e.host = "the port is not open now, so the check did not run"
		case f.Port != 0:
			e.host = cmp.Or(e.host, "the port was not scanned")
		}
	}
	return nil
}

func (r *Retest) service(s Service) error {
	for _, e := range r.byAddress[s.Address] {
		e.open = e.open || e.normal.Port == s.Port && e.normal.Protocol == s.Protocol
	}
	return nil
}

func (r *Retest) finding(f Finding) error {
	for _, e := range slices.Concat(r.byKey[f.Key()], r.byKey[f.FormerKey]) {
		e.present = true
	}
	for _, e := range r.byKind[f.Kind()] {
		e.present = e.present || f.Confirms(e.normal)
	}
	return nil
}

func (r *Retest) check(c Check) error {
	for _, e := range r.byCheck[Check{Asset: c.Asset, Tool: c.Tool, ID: c.ID}] {
		at := e.normal.Location
		below := c.Below && c.Location != "" && strings.HasPrefix(at, strings.TrimSuffix(c.Location, "/")+"/")
		e.checked = e.checked || c.ID != "" && (at == c.Location || below)
	}
	return nil
}

// Results returns a verdict for each earlier finding, in the order given.
func (r *Retest) Results() []Result {
	results := make([]Result, len(r.earlier))
	for i, e := range r.earlier {
		var reason string
		verdict := Unverified
		switch f := e.normal; {
		case e.present:
			verdict, reason = Present, "it was found again"
		case f.Check == "":
			reason = "it names no check that a scanner could repeat"
		case e.checked && r.doubt != "":
			reason = "it was not found, but " + r.doubt
		case e.checked:
			verdict, reason = Fixed, f.Check+" completed and did not find it"
		case e.host != "" && !e.open:
			reason = e.host
		default:
			reason = "no report shows that " + f.Check + " completed there" + silenceHints[f.Tool]
		}
		results[i] = Result{Finding: e.given, Verdict: verdict, Reason: reason}
	}
	return results
}

var silenceHints = map[string]string{
	"nmap":   " (many scripts are silent about a sound service: try --script-args vulns.showall)",
	"nuclei": " (nuclei lists what did not match only with -matcher-status)",
}
