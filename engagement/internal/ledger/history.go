package ledger

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go4.org/netipx"

	"engage/engagement/internal/wire"
	"engage/scope"
)

// slack is by how much the time of a packet may miss a boundary. The server's
// clock sets most boundaries, and a worker's stamps the packet.
const slack = 2 * time.Second

// The kinds of entry that a Judge must be shown: all of the first, and of the
// second those whose subject is a VM that it is asked about.
var (
	EngagementKinds = []string{KindStarted, KindPaused, KindStopped, KindClosed, KindResumed, KindRevision}
	VMKinds         = []string{KindVMQueued, KindVMClaimed, KindApplied}
)

// A Judge decides, from a log alone, whether traffic should have been let
// through. It shares only package scope with the guard that it checks.
type Judge struct {
	parse   func(revision int) (*scope.Scope, error)
	derived *Scopes

	started   time.Time
	revisions []revision // from number 1
	halts     []halt
	vms       map[string]*machine
}

type revision struct {
	made time.Time
	doc  wire.RevisionDoc
}

// A halt is a time for which the engagement was not open.
type halt struct {
	kind        string
	from, until time.Time // until is zero while it lasts
}

type machine struct {
	// narrower is the VM's own scope file, if it has one.
	narrower string
	claimed  time.Time
	// authority is how long its worker could send on one grant.
	authority time.Duration
	// applied is when its worker had each revision in force, by the worker's clock.
	applied []application
	// behind is how far, at the least, that clock is behind the server's.
	behind time.Duration

	// scope is what the revision of this number came to for it.
	scope  *scope.Scope
	number int
	// hosts are those of which scope allows any port, once a listener has needed them.
	hosts *netipx.IPSet
}

type application struct {
	Number int       `json:"number"`
	Began  time.Time `json:"began"`
	Done   time.Time `json:"done"`
}

// NewJudge returns a judge who has seen nothing. Parse returns a revision's scope file.
func NewJudge(parse func(revision int) (*scope.Scope, error), derived *Scopes) *Judge {
	return &Judge{parse: parse, derived: derived, vms: map[string]*machine{}}
}

// Observe takes the log's next entry.
func (j *Judge) Observe(e Entry) error {
	halted := len(j.halts) > 0 && j.halts[len(j.halts)-1].until.IsZero()
	switch e.Kind {
	case KindStarted:
		j.started = e.At
	case KindPaused, KindStopped, KindClosed:
		if !halted {
			j.halts = append(j.halts, halt{kind: e.Kind, from: e.At})
		}
	case KindResumed:
		if halted {
			j.halts[len(j.halts)-1].until = e.At
		}
	case KindRevision:
		var data struct {
			Number int              `json:"number"`
			Doc    wire.RevisionDoc `json:"doc"`
		}
		if err := json.Unmarshal(e.Data, &data); err != nil {
			return err
		}
		if data.Number != len(j.revisions)+1 {
			return fmt.Errorf("revision %d follows revision %d", data.Number, len(j.revisions))
		}
		j.revisions = append(j.revisions, revision{e.At, data.Doc})
	case KindVMQueued:
		var data struct {
			Machine struct {
				Scope string `json:"scope"`
			} `json:"machine"`
		}
		err := json.Unmarshal(e.Data, &data)
		j.vms[e.Subject] = &machine{narrower: data.Machine.Scope}
		return err
	case KindVMClaimed:
		if m := j.vms[e.Subject]; m != nil {
			return m.claim(e)
		}
	case KindApplied:
		if m := j.vms[e.Subject]; m != nil {
			return m.apply(e)
		}
	}
	return nil
}

// longestAuthority is the length of a grant where a claim names none, as those of 0.1.0 do not.
const longestAuthority = 30 * time.Second

func (m *machine) claim(e Entry) error {
	data := struct {
		Seconds float64 `json:"authority_seconds"`
	}{longestAuthority.Seconds()}
	err := json.Unmarshal(e.Data, &data)
	m.claimed, m.authority = e.At, time.Duration(min(data.Seconds, longestAuthority.Seconds())*float64(time.Second))
	return err
}

func (m *machine) apply(e Entry) error {
	var a application
	if err := json.Unmarshal(e.Data, &a); err != nil {
		return err
	}
	// The worker applied its first rules after the claim and before the server
	// heard of it. If its clock says otherwise, that clock is off by so much.
	if len(m.applied) == 0 {
		m.behind = max(m.claimed.Sub(a.Began), 0) + min(e.At.Sub(a.Done), 0)
	}
	m.applied = append(m.applied, a)
	return nil
}

// Forget drops what is known of a VM that has no more traffic to come.
func (j *Judge) Forget(vm string) { delete(j.vms, vm) }

// authority says why a VM had no authority under a revision at a time by its
// worker's clock, or nothing if it had.
func (j *Judge) authority(m *machine, number int, stamped time.Time) string {
	at := stamped.Add(m.behind)
	// A worker that is not told of a change goes on until its grant runs out.
	lapsed := func(change time.Time) bool { return at.After(change.Add(m.authority + slack)) }
	ends, approved := j.revisions[number-1].doc.Ends()
	switch {
	case approved && at.After(ends.Add(slack)):
		return fmt.Sprintf("an approval in revision %d had run out", number)
	case at.Add(slack).Before(j.revisions[number-1].made):
		return fmt.Sprintf("revision %d had not been made yet", number)
	case number < len(j.revisions) && lapsed(j.revisions[number].made):
		return fmt.Sprintf("revision %d had been replaced, and its authority had run out", number)
	}
	next, _ := slices.BinarySearchFunc(m.applied, number+1, func(a application, n int) int { return a.Number - n })
	if next < len(m.applied) && stamped.After(m.applied[next].Done.Add(slack)) {
		return fmt.Sprintf("its worker had applied revision %d in place of %d", m.applied[next].Number, number)
	}
	// Only the last halt that had taken hold can have lasted until then.
	taken, _ := slices.BinarySearchFunc(j.halts, at, func(h halt, _ time.Time) int {
		if lapsed(h.from) {
			return -1
		}
		return 1
	})
	if taken > 0 {
		if h := j.halts[taken-1]; h.until.IsZero() || at.Add(slack).Before(h.until) {
			return "the engagement was " + h.kind[len("engagement."):]
		}
	}
	return ""
}
