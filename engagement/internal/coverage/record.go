package coverage

import (
	"engage/engagement"
	"engage/scope"
)

// A Record is what the evidence holds of an engagement's testing.
type Record struct {
	// Attempts are those on addresses, and on names that were refused.
	Attempts []Attempt
	// Probes need be only those that name a host or go to an address of Lookups.
	Probes  []Probe
	Lookups []Lookup
}

// An Attempt is all that was tried on one address or name. No port is in two of
// its sets. A name that was refused before it resolved has none.
type Attempt struct {
	Host                      string
	Answered                  bool
	Tested, CutShort, Blocked scope.Ports
	addressOnly               scope.Ports
}

func (a Attempt) state() engagement.CoverageState {
	switch {
	case len(a.CutShort) > 0:
		return engagement.CoverageCutShort
	case len(a.Tested) > 0:
		return engagement.CoverageTested
	case len(a.addressOnly) > 0:
		return engagement.CoverageAddressOnly
	}
	return engagement.CoverageBlocked
}

// A Probe is traffic to one address that the scope allowed.
type Probe struct {
	// Senders are the runs that may have sent it, or else its VM.
	Senders []string
	Address string
	// ServerName is the host that it asked for by TLS or HTTP, if it asked for one.
	ServerName string
	Ports      scope.Ports
	// Left says that it left, and Tested that its runs also succeeded undisturbed.
	Left, Tested, Answered bool
}

// A Lookup is one address in the answer for a name.
type Lookup struct {
	Senders       []string
	Name, Address string
}

// A visit is all of one sender's dealings with one address.
type visit struct{ sender, address string }

// creditNames returns what was tried on each name. A probe counts for the name
// that it asked for. One that asked for none counts for the names by which its
// sender found the address, except on ports where that sender did ask for a host.
func creditNames(probes []Probe, lookups []Lookup) map[string]Attempt {
	found, asked := map[visit][]string{}, map[visit]scope.Ports{}
	for _, l := range lookups {
		for _, sender := range l.Senders {
			v := visit{sender, l.Address}
			found[v] = append(found[v], l.Name)
		}
	}
	names := map[string]Attempt{}
	for _, p := range probes {
		if p.ServerName == "" {
			continue
		}
		for _, sender := range p.Senders {
			v := visit{sender, p.Address}
			asked[v] = asked[v].Plus(p.Ports)
		}
		if p.ServerName != p.Address {
			credit(names, p.ServerName, p, p.Ports)
		}
	}
	for _, p := range probes {
		for _, sender := range p.Senders {
			v := visit{sender, p.Address}
			if unnamed := p.Ports.Minus(asked[v]); len(unnamed) > 0 {
				for _, name := range found[v] {
					credit(names, name, p, unnamed)
				}
			}
		}
	}
	return names
}

func credit(names map[string]Attempt, name string, p Probe, ports scope.Ports) {
	a := names[name]
	a.Host, a.Answered = name, a.Answered || p.Answered
	if p.Tested {
		a.Tested = a.Tested.Plus(ports)
	}
	a.CutShort = a.CutShort.Plus(ports).Minus(a.Tested)
	names[name] = a
}

// names returns all that was tried on names, each on the ports that it has as a target.
func (r Record) names(portsOf func(name string) scope.Ports) map[string]Attempt {
	names, reached := creditNames(r.Probes, r.Lookups), map[string]scope.Ports{}
	for _, p := range r.Probes {
		if p.Left {
			reached[p.Address] = reached[p.Address].Plus(p.Ports)
		}
	}
	for _, l := range r.Lookups {
		a := names[l.Name]
		a.Host, a.addressOnly = l.Name, a.addressOnly.Plus(reached[l.Address])
		names[l.Name] = a
	}
	for name, a := range names {
		own := portsOf(name)
		a.Tested, a.CutShort = a.Tested.Within(own), a.CutShort.Within(own)
		credited := a.Tested.Plus(a.CutShort)
		a.addressOnly, a.Answered = a.addressOnly.Within(own).Minus(credited), a.Answered && len(credited) > 0
		if names[name] = a; len(credited)+len(a.addressOnly) == 0 {
			delete(names, name)
		}
	}
	for _, refused := range r.Attempts {
		if a := names[refused.Host]; !isAddress(refused.Host) {
			a.Host, a.Blocked = refused.Host, refused.Blocked.Minus(a.Tested).Minus(a.CutShort).Minus(a.addressOnly)
			names[a.Host] = a
		}
	}
	return names
}

// Answers holds, for each address and name, the ports on which it answered.
type Answers map[string]scope.Ports

// Answers sums up a record that holds only probes that were answered.
func (r Record) Answers() Answers {
	answers := Answers{}
	for _, p := range r.Probes {
		answers[p.Address] = answers[p.Address].Plus(p.Ports)
	}
	for name, a := range creditNames(r.Probes, r.Lookups) {
		answers[name] = a.Tested.Plus(a.CutShort)
	}
	return answers
}

// From reports whether a host answered on a port; on any, if the port is 0.
func (a Answers) From(host, protocol string, port int) bool {
	if port == 0 {
		return len(a[host]) > 0
	}
	return a[host].Contains(scope.Proto(protocol), uint16(port))
}
