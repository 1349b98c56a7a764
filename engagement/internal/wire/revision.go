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
	// Shut are the hosts on which a watched service has failed.
	Shut []netip.Addr `json:"shut,omitempty"`
	// URLPaths says that the path in a target's URL is enforced, and the default cap on
	// each target. The first release's revisions lack it, and are judged as they were enforced.
	URLPaths bool `json:"url_paths,omitempty"`
	Known
}

// Known is what workers found out about a scope's names as they came in. It opens
// and shuts nothing, since each guard asks for itself. It serves what answers or plans ahead.
type Known struct {
	// Resolved has the addresses of the file's ExcludedNames.
	Resolved map[string][]netip.Addr `json:"resolved,omitempty"`
	// Capped has the addresses of the names that have a cap of their own. It holds
	// there for a guest that never asks for the name.
	Capped map[string][]netip.Addr `json:"capped,omitempty"`
	// Aliases are the targets that were a third party's.
	Aliases []Lookup `json:"aliases,omitempty"`
}

// ByName returns a scope with the aliases that it keeps behind the proxy there.
func (k Known) ByName(sc *scope.Scope) *scope.Scope {
	var names []string
	for _, l := range k.Aliases {
		if sc.ThirdParty(l.Name, l.Canonical, l.Addrs) {
			names = append(names, l.Name)
		}
	}
	return sc.ByName(names...)
}

// Approved is one target or one listener that is open for a time.
type Approved struct {
	// ID is the approval's.
	ID       string               `json:"id"`
	Target   string               `json:"target,omitempty"`
	Listener *engagement.Listener `json:"listener,omitempty"`
	Until    time.Time            `json:"until"`
}

// Scope returns what the revision allows: its file, less the control plane and the shut hosts,
// with the approved targets open. If own is not empty it is a VM's own scope
// file, which narrows the result. The server, the workers and the offline
// check of the evidence all judge by this.
func (d RevisionDoc) Scope(file *scope.Scope, own string) (sc *scope.Scope, err error) {
	sc = d.reading(file).CapResolved(d.Capped).Protect(d.Protected...).ShutHosts(d.Shut...)
	if own != "" {
		narrower, err := scope.Parse([]byte(own))
		if err != nil {
			return nil, err
		}
		sc = sc.Narrow(d.reading(narrower))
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

func (d RevisionDoc) reading(file *scope.Scope) *scope.Scope {
	if d.URLPaths {
		return file
	}
	return file.WithoutURLPaths().WithoutDefaultCap()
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
