// Package engagement holds the types that the server, its workers and its
// clients share. Their JSON form is version 1 of the API: fields are added,
// and never renamed or removed.
package engagement

import (
	"context"
	"net/netip"
	"time"

	"engage/engagement/health"
	"engage/scope"
)

// A State says what an engagement may do.
type State string

// Only an open engagement sends. Resuming undoes Paused and Stopped; Closed
// and Purged are final.
const (
	Open    State = "open"
	Paused  State = "paused"  // VMs are frozen and their networks shut
	Stopped State = "stopped" // runs and VMs are ended; snapshots stay
	Closed  State = "closed"  // snapshots and secrets are destroyed too
	Purged  State = "purged"  // the client's data is erased
)

// Final reports whether the engagement can never send again.
func (s State) Final() bool { return s == Closed || s == Purged }

// An Engagement is one authorised test: a scope, and all that was done under it.
type Engagement struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	State       State     `json:"state" enum:"open,paused,stopped,closed,purged"`
	StateReason string    `json:"state_reason,omitempty"`
	Revision    int       `json:"revision" doc:"The number of the revision in force."`
	Started     time.Time `json:"started"`
	StartedBy   string    `json:"started_by"`
	BytesSent   int64     `json:"bytes_sent" doc:"What counts against limits.total_egress."`
}

// A Status is an engagement at a glance.
type Status struct {
	Engagement
	Client    string            `json:"client,omitempty"`
	Reference string            `json:"reference"`
	Objective string            `json:"objective,omitempty"`
	Uplink    string            `json:"uplink"`
	Window    Window            `json:"window"`
	Limits    scope.Limits      `json:"limits"`
	Verdict   Verdict           `json:"verdict"`
	Runs      map[RunState]int  `json:"runs" doc:"How many runs are in each state."`
	VMs       int               `json:"vms" doc:"How many VMs are alive or waiting to start."`
	Plan      PlanState         `json:"plan,omitempty" enum:"none,running,interrupted,done" doc:"Where the latest plan stands."`
	ShutHosts []health.Shutdown `json:"shut_hosts" doc:"The hosts that are shut because a watched service failed."`
	Services  int               `json:"services"`
	Findings  map[string]int    `json:"findings" doc:"How many findings have each severity."`
}

// A Window says whether the scope's times allow traffic now.
type Window struct {
	Open bool `json:"open"`
	// Changes is zero once the window has closed for good.
	Changes time.Time `json:"changes,omitzero" required:"false" doc:"When the window next opens or closes."`
}

// A Revision is one numbered state of an engagement's scope. It never changes,
// and every flow names the one that judged it.
type Revision struct {
	Number  int       `json:"number"`
	Created time.Time `json:"created"`
	Actor   string    `json:"actor"`
	Reason  string    `json:"reason,omitempty"`
	SHA256  string    `json:"sha256" doc:"The hash of the scope file, as it was submitted."`
}

// A RevisedScope is a revision with its scope file.
type RevisedScope struct {
	Revision
	Scope string `json:"scope"`
}

// A ScopeFile is a scope as a caller submits it.
type ScopeFile struct {
	Scope   string `json:"scope" doc:"The scope file, in YAML."`
	Reason  string `json:"reason,omitempty" maxLength:"2000" doc:"Why, for the audit log."`
	Against int    `json:"against,omitempty" minimum:"0" doc:"For an amendment, the revision that it was written from. If the file has been amended since, this one is refused. By default it is the last that the caller wrote, or else the first."`
}

// An Opening is what starting an engagement set in motion.
type Opening struct {
	Engagement Engagement      `json:"engagement"`
	Notices    []scope.Problem `json:"notices"`
	Window     Window          `json:"window"`
	// Senders lists each worker that can run the engagement, with its way out.
	Senders          []Sender         `json:"senders"`
	Runs             []string         `json:"runs" doc:"The runs of the plan's first stage that has any left, in order. Later stages follow by themselves."`
	Stages           []string         `json:"stages" doc:"The steps of each stage."`
	Done             int              `json:"done,omitempty" doc:"How many runs of an unfinished plan were not repeated."`
	EstimatedSeconds float64          `json:"estimated_seconds"`
	Untested         []scope.Untested `json:"untested" doc:"What the plan cannot list, and so will not probe."`
}

// A Sender is a worker and the way by which it sends.
type Sender struct {
	Worker    string    `json:"worker"`
	Isolation Isolation `json:"isolation"`
	Uplink    string    `json:"uplink"`
	Routes    []Route   `json:"routes" doc:"The distinct ways to the scope's first hundred ranges."`
	Warning   string    `json:"warning,omitempty" doc:"Why some target cannot be reached just now."`
}

// A Route is the interface by which packets leave, and the address that targets see.
type Route struct {
	Interface string     `json:"interface"`
	Source    netip.Addr `json:"source"`
}

// A Change is the outcome of an amendment or of a change of state. It is
// returned once no worker can still be acting on what held before.
type Change struct {
	Engagement Engagement      `json:"engagement"`
	LooseEnds  []string        `json:"loose_ends,omitempty" doc:"What was still open when it was closed."`
	Workers    []Confirmation  `json:"workers"`
	Notices    []scope.Problem `json:"notices,omitempty"`
	Unrecorded string          `json:"unrecorded,omitempty" doc:"Why the change, which holds, is not yet on record."`
}

// A Confirmation says how one worker came to obey a change.
type Confirmation struct {
	Worker string `json:"worker"`
	// Confirmed is false if the worker did not answer. Its authority has then
	// run out, and its kernel has stopped the engagement's traffic.
	Confirmed bool      `json:"confirmed" doc:"False if the worker did not answer and its authority ran out instead."`
	At        time.Time `json:"at"`
}

// A Page is part of a listing.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page, if there is one."`
}

// A Paging chooses a page of a listing. The zero value is the first page.
type Paging struct {
	Cursor string `query:"cursor" maxLength:"200" doc:"The next field of the page before."`
	Limit  int    `query:"limit" minimum:"0" maximum:"5000" doc:"At most this many items; 100 by default."`
	// Newest lists from the newest item backwards.
	Newest bool `query:"newest" doc:"List the newest first."`
}

func (p *Paging) turn(to Paging) { *p = to }

// A TextFilter narrows a listing that has no other filter.
type TextFilter struct {
	Paging
	Text string `query:"text" maxLength:"200" doc:"Only items with this in their name, ID or another of their words, in any case."`
}

// Pages returns a function that reads any page of one engagement's listing. The
// filter is a Paging, or a type that embeds one.
func Pages[T, F any, P interface {
	*F
	turn(Paging)
}](ctx context.Context, list func(context.Context, string, F) (Page[T], error), name string, filter F) func(Paging) (Page[T], error) {
	return func(p Paging) (Page[T], error) {
		filter := filter
		P(&filter).turn(p)
		return list(ctx, name, filter)
	}
}
