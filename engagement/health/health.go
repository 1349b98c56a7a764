// Package health holds what is known of watched services and of the hosts that were
// shut, in the form that the API gives it.
package health

import (
	"fmt"
	"net/netip"
	"time"
)

// CheckLabel marks the run in which every watched service is probed once.
const CheckLabel = "engage.health-check"

// An Outcome is what came of one probe. A probe connects, says that it has
// nothing to send, and waits for the service to greet it or to hang up.
type Outcome string

// The outcomes, from best to worst.
const (
	Answered Outcome = "answered" // the service's program reacted
	Accepted Outcome = "accepted" // the connection was made, and no more
	Refused  Outcome = "refused"
	Silent   Outcome = "silent" // nothing came from the host
)

// A Reading is one probe of a watched service.
type Reading struct {
	At      time.Time `json:"at"`
	Outcome Outcome   `json:"outcome" enum:"answered,accepted,refused,silent"`
	Millis  float64   `json:"millis,omitempty" doc:"How long the answer, or else the connection, took."`
	// Closing says that it was taken because a command had ended, whose last
	// acknowledgements may have followed it.
	Closing bool `json:"closing,omitempty"`
}

// Up reports whether a connection was made.
func (r Reading) Up() bool { return r.Outcome == Answered || r.Outcome == Accepted }

// A service is slow when it takes both this long and this many times its baseline.
// One lost SYN costs a second, and is no sign of harm.
const (
	slowMillis = 1500
	slowFactor = 10
)

// Fault says how a reading falls short of a baseline at which the service was up, or nothing.
func (r Reading) Fault(baseline Reading) string {
	switch {
	case r.Outcome == Refused:
		return "refuses connections"
	case r.Outcome == Silent:
		return "does not answer"
	case r.Outcome == Accepted && baseline.Outcome == Answered:
		return "takes connections and does not serve them"
	case r.Millis > max(slowMillis, slowFactor*baseline.Millis):
		return fmt.Sprintf("takes %.1f s to answer", r.Millis/1000)
	}
	return ""
}

func (r Reading) String() string {
	switch {
	case r.Outcome == Silent:
		return "no answer"
	case !r.Up() || r.Millis == 0:
		return string(r.Outcome)
	case r.Millis < 1:
		return string(r.Outcome) + " in under 1 ms"
	}
	return fmt.Sprintf("%s in %.0f ms", r.Outcome, r.Millis)
}

// A State compares a service's last reading with its baseline.
type State string

// The states.
const (
	AsBefore    State = "as_before"
	Failing     State = "failing"      // it was up at its baseline, and now falls short of that
	NeverUp     State = "never_up"     // it was down at its baseline, and still is
	NotVerified State = "not_verified" // its host has been sent to since its last reading, which was good
)

// A Service is a TCP port whose health is watched.
type Service struct {
	Address  netip.Addr `json:"address"`
	Port     int        `json:"port"`
	Name     string     `json:"name,omitempty" doc:"The target's name that leads to it."`
	Found    bool       `json:"found" doc:"It is watched because the plan found it, and not because the scope lists it."`
	Baseline Reading    `json:"baseline" doc:"The first reading: before the first packet or, if the plan found it, just after that."`
	Last     Reading    `json:"last"`
	Tested   *time.Time `json:"tested,omitempty" doc:"When a test last sent to its host."`
	State    State      `json:"state" enum:"as_before,failing,never_up,not_verified"`
	Shut     bool       `json:"shut" doc:"Its host is shut now."`
}

// Place returns the service as ADDRESS:PORT, after its name if it has one.
func (s Service) Place() string { return place(s.Name, s.Address, s.Port) }

func place(name string, addr netip.Addr, port int) string {
	at := netip.AddrPortFrom(addr, uint16(port)).String()
	if name == "" {
		return at
	}
	return name + " (" + at + ")"
}

// Finding puts the state in words.
func (s Service) Finding() string {
	switch s.State {
	case Failing:
		return s.Last.Fault(s.Baseline)
	case NeverUp:
		return "was down before the test too"
	case NotVerified:
		return "not checked since the last packet to its host"
	}
	if !s.Baseline.Up() {
		return "answers, and was down before the test"
	}
	return "answers as before"
}

// A Shutdown is one time that a host was shut because a watched service of it failed.
type Shutdown struct {
	Address netip.Addr `json:"address"`
	Port    int        `json:"port" doc:"Of the service that failed."`
	Name    string     `json:"name,omitempty"`
	Fault   string     `json:"fault" doc:"Such as: refuses connections."`
	Since   time.Time  `json:"since" doc:"When the service last answered as it should."`
	At      time.Time  `json:"at" doc:"When the host was shut."`
	Running []Suspect  `json:"running" doc:"The runs that were going on in between: first those that sent to the host, and at most 20."`

	Opened   *time.Time `json:"opened,omitempty" doc:"Absent while the host is shut."`
	OpenedBy string     `json:"opened_by,omitempty"`
	Note     string     `json:"note,omitempty" doc:"Why it was opened again."`
}

// Cause says which service failed, and how.
func (s Shutdown) Cause() string { return place(s.Name, s.Address, s.Port) + " " + s.Fault }

// A Suspect is a run that was going on when a service failed.
type Suspect struct {
	Run     string `json:"run"`
	Actor   string `json:"actor"`
	Command string `json:"command" doc:"Its first 200 characters, with credentials masked."`
	Sent    bool   `json:"sent" doc:"Its VM is on record as sending to the host at the time."`
}

// An Overview is what is known of an engagement's watched services.
type Overview struct {
	Services  []Service  `json:"services" doc:"By address and port. One that was never probed is not listed."`
	Unprobed  []string   `json:"unprobed" doc:"What the scope lists under watch, and has no reading."`
	Shutdowns []Shutdown `json:"shutdowns" doc:"The oldest first, those that have been opened again too."`
}

// A Filter narrows an engagement's health.
type Filter struct {
	Host string `query:"host" maxLength:"300" doc:"Only this address or name."`
}

// A Reopening asks for a shut host to be opened.
type Reopening struct {
	Host   string `json:"host" maxLength:"300" doc:"Its address, or a name that leads to it."`
	Reason string `json:"reason,omitempty" maxLength:"2000" doc:"Why, for the record and the report."`
}
