package wire

import (
	"net/netip"
	"time"

	"engage/engagement"
	"engage/scope"
)

// A RevisionRef names a revision.
type RevisionRef struct {
	Engagement string `json:"engagement"`
	Number     int    `json:"number"`
}

// A RevisionDoc is all that decides a revision's rules.
type RevisionDoc struct {
	Source Blob `json:"source"`
	// Protected is the control plane, as the server knows it.
	Protected []netip.Prefix `json:"protected,omitempty"`
	// Approved is what people have opened. A grant, and its end, each make a
	// new revision.
	Approved []Approved `json:"approved,omitempty"`
	// Resolved has the addresses that workers found for the file's ExcludedNames
	// when it was submitted. It decides no rule: each guard asks for itself.
	Resolved map[string][]netip.Addr `json:"resolved,omitempty"`
}

// Approved is one target or one listener that is open for a time.
type Approved struct {
	// ID is the approval's.
	ID       string               `json:"id"`
	Target   string               `json:"target,omitempty"`
	Listener *engagement.Listener `json:"listener,omitempty"`
	Until    time.Time            `json:"until"`
}

// Scope returns what the revision allows: its file, less the control plane,
// with the approved targets open. If own is not empty it is a VM's own scope
// file, which narrows the result. The server, the workers and the offline
// check of the evidence all judge by this.
func (d RevisionDoc) Scope(file *scope.Scope, own string) (sc *scope.Scope, err error) {
	sc = file.Protect(d.Protected...)
	if own != "" {
		narrower, err := scope.Parse([]byte(own))
		if err != nil {
			return nil, err
		}
		sc = sc.Narrow(narrower)
	}
	for _, a := range d.Approved {
		if a.Target == "" {
			continue
		}
		if sc, err = sc.Grant(a.Target); err != nil {
			return nil, err
		}
	}
	return sc, nil
}

// Listeners returns those of one VM.
func (d RevisionDoc) Listeners(vm string) (listeners []Approved) {
	for _, a := range d.Approved {
		if a.Listener != nil && a.Listener.VM == vm {
			listeners = append(listeners, a)
		}
	}
	return listeners
}

// Ends returns when the first of the revision's approvals runs out, if it has
// any. No worker is given authority to send under the revision after that, so
// an approval ends on time even if the server is gone.
func (d RevisionDoc) Ends() (end time.Time, ok bool) {
	for _, a := range d.Approved {
		if !ok || a.Until.Before(end) {
			end, ok = a.Until, true
		}
	}
	return end, ok
}
