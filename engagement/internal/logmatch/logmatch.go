// Package logmatch holds the lines of somebody else's log against engage's record. It is pure.
//
// A line is a run's only if it comes from an address that the run's VM sent from
// at that time, and the record has the rest of what it says. Anybody can ask for
// the same page in the same second, and others may share the address, so one of
// the two alone makes it unknown at most.
package logmatch

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"engage/engagement/internal/logfile"
	"engage/internal/times"
)

// A Sender is a run, or a VM at a time when no one run was going on in it.
type Sender struct{ Engagement, VM, Run string }

// A Request is a web request that left. Without a Method it is a connection whose requests are not on record.
type Request struct {
	Sender
	At                 time.Time
	Address            netip.Addr
	Port               int
	Name, Method, Path string
	Abridged           bool
}

// A Flow is packets that left from NATAddress.
type Flow struct {
	Sender
	First, Last         time.Time
	Protocol            string
	NATAddress, Address netip.Addr
	NATPort, Port       int
	// Talked says that it was more than a probe or a lookup.
	Talked bool
}

// A Matcher takes the requests of a log's periods, then their flows, and then judges the log.
type Matcher struct {
	entries []logfile.Entry
	within  int64
	seenAs  netip.Prefix

	index    index
	senders  []Sender
	numbered map[Sender]int
	sources  map[netip.Addr]bool
	// private says that one of the sources is an address that the Internet never sees.
	private bool
	// allRead says of each service that a VM connected to whether every request to it is on record.
	allRead map[service]bool
}

type service struct {
	vm      string
	address netip.Addr
	port    int
}

// New returns a Matcher for a log whose clock may be off by so much. If seenAs is valid, the log has that in place of engage's addresses.
func New(entries []logfile.Entry, within time.Duration, seenAs netip.Prefix) *Matcher {
	m := &Matcher{
		entries: entries, within: int64((within + time.Second - 1) / time.Second), seenAs: seenAs,
		index:    index{wanted: map[key]int{}, marks: map[slot][]mark{}},
		numbered: map[Sender]int{}, sources: map[netip.Addr]bool{}, allRead: map[service]bool{},
	}
	for _, e := range entries {
		if e.Problem != "" {
			continue
		}
		for _, source := range []netip.Addr{e.Source, e.Forwarded, {}} {
			m.index.want(key{kind: sent, source: source})
			if e.Path != "" {
				m.index.want(key{kind: unread, source: source})
			} else if e.Destination.IsValid() {
				m.index.want(connectionKey(e, source))
				m.index.want(destinationKey(e, source))
			}
		}
		if e.Path != "" {
			for _, k := range requestKeys(e) {
				m.index.want(k)
			}
		} else if e.Destination.IsValid() {
			m.index.want(connectionKey(reversed(e), e.Destination))
		}
	}
	if periods := m.Periods(); len(periods) > 0 {
		m.index.from, m.index.until = periods[0].Since.Unix(), periods[len(periods)-1].Until.Unix()
	}
	return m
}

// Periods returns the times of which the record is needed, in order.
func (m *Matcher) Periods() (periods []times.Period) {
	const step = 5 * time.Minute
	steps := map[int64]bool{}
	for _, e := range m.entries {
		if e.Problem == "" {
			steps[e.At.Truncate(step).Unix()] = true
		}
	}
	margin := time.Duration(m.within)*time.Second + time.Minute
	for _, start := range slices.Sorted(maps.Keys(steps)) {
		next := times.Period{Since: time.Unix(start, 0).Add(-margin), Until: time.Unix(start, 0).Add(step + margin)}
		if last := len(periods) - 1; last >= 0 && !next.Since.After(periods[last].Until) {
			periods[last].Until = next.Until
		} else {
			periods = append(periods, next)
		}
	}
	return periods
}

// Sources returns the addresses that the flows left from.
func (m *Matcher) Sources() []netip.Addr {
	return append([]netip.Addr{}, slices.SortedFunc(maps.Keys(m.sources), netip.Addr.Compare)...)
}

func (m *Matcher) number(s Sender) int {
	n, ok := m.numbered[s]
	if !ok {
		n = len(m.senders)
		m.numbered[s], m.senders = n, append(m.senders, s)
	}
	return n
}

// AddRequest takes in a request.
func (m *Matcher) AddRequest(r Request) {
	to := service{r.VM, r.Address, r.Port}
	soFar, known := m.allRead[to]
	if m.allRead[to] = r.Method != "" && (soFar || !known); r.Method == "" {
		return
	}
	sender, whole, stem := m.number(r.Sender), plain(r.Path), stemOf(r.Path)
	for _, host := range []string{strings.ToLower(r.Name), ""} {
		for _, method := range []string{strings.ToUpper(r.Method), ""} {
			m.index.add(key{kind: asked, host: host, method: method, path: whole}, sender, r.At, r.At)
			m.index.add(key{kind: askedAbout, host: host, method: method, path: stem}, sender, r.At, r.At)
			if r.Abridged {
				m.index.add(key{kind: abridged, host: host, method: method, path: startOf(stem)}, sender, r.At, r.At)
			}
		}
	}
}

// AddFlow takes in a flow.
func (m *Matcher) AddFlow(f Flow) {
	m.sources[f.NATAddress], m.private = true, m.private || f.NATAddress.IsPrivate()
	sender := m.number(f.Sender)
	add := func(k key) { m.index.add(k, sender, f.First, f.Last) }
	for _, source := range []netip.Addr{f.NATAddress, {}} {
		add(key{kind: sent, source: source})
		if f.Talked && !m.allRead[service{f.VM, f.Address, f.Port}] {
			add(key{kind: unread, source: source})
		}
		for _, protocol := range []string{f.Protocol, ""} {
			to := key{kind: sent, source: source, destination: f.Address, protocol: protocol}
			add(to)
			to.port = f.Port
			add(to)
			to.sourcePort = f.NATPort
			add(to)
		}
	}
}

func destinationKey(e logfile.Entry, source netip.Addr) key {
	return key{kind: sent, source: source, destination: e.Destination, protocol: e.Protocol, port: e.Port}
}

func connectionKey(e logfile.Entry, source netip.Addr) key {
	k := destinationKey(e, source)
	if e.Port != 0 {
		k.sourcePort = e.SourcePort
	}
	return k
}

// reversed returns the packet that e would be an answer to.
func reversed(e logfile.Entry) logfile.Entry {
	e.Source, e.SourcePort, e.Destination, e.Port = e.Destination, e.Port, e.Source, e.SourcePort
	return e
}

// requestKeys returns what a line's request may be on record as, the firmest first.
// A server may log its own name for the host, and not the one that was asked for.
func requestKeys(e logfile.Entry) []key {
	exact := key{kind: asked, method: e.Method, path: plain(e.Path)}
	if e.NoQuery {
		exact.kind = askedAbout
	}
	named := exact
	named.host = e.Host
	return slices.Compact([]key{named, exact, {kind: abridged, method: e.Method, path: startOf(stemOf(e.Path))}})
}

// plain undoes what servers log in different ways: IIS decodes a path, and writes + for a space.
func plain(path string) string {
	if !strings.ContainsAny(path, "%+") {
		return strings.TrimSuffix(path, "?")
	}
	decoded := make([]byte, 0, len(path))
	for i := 0; i < len(path); i++ {
		b := path[i]
		if b == '%' && i+2 < len(path) {
			if n, err := strconv.ParseUint(path[i+1:i+3], 16, 8); err == nil {
				b, i = byte(n), i+2
			}
		}
		if b == '+' {
			b = ' '
		}
		decoded = append(decoded, b)
	}
	return strings.TrimSuffix(string(decoded), "?")
}

func stemOf(path string) string {
	stem, _, _ := strings.Cut(path, "?")
	return plain(stem)
}

// startOf returns as much of a path as the record keeps for sure, if every byte of it was escaped.
func startOf(stem string) string { return stem[:min(len(stem), 128)] }
