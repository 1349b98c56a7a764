package logmatch

import (
	"net/netip"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/logfile"
	"engage/internal/safe"
)

const maxOthers = 5

// A finding is what the record has for a line, taken as coming from some source.
type finding struct {
	// basis is empty if the hits share only the source and the time with it.
	basis engagement.Basis
	hits  []hit
}

// Judge answers for each line, as if the record were whole.
func (m *Matcher) Judge() []engagement.LogLine {
	// If the log has engage's own address, nothing on the way changes that.
	direct := slices.ContainsFunc(m.entries, func(e logfile.Entry) bool { return m.sources[e.Source] })
	lines := make([]engagement.LogLine, len(m.entries))
	for i, e := range m.entries {
		l := &lines[i]
		if e.Problem != "" {
			*l = engagement.LogLine{Number: e.Line, Answer: engagement.WhoUnread, Reason: e.Problem}
			continue
		}
		*l = engagement.LogLine{Number: e.Line, At: e.At, Source: e.Source, What: what(e)}
		var found finding
		l.Answer, l.Reason, found = m.judge(e, direct)
		l.Basis = found.basis
		for rank, h := range found.hits[:min(len(found.hits), 1+maxOthers)] {
			switch s := m.senders[h.sender]; {
			case rank == 0:
				l.Engagement, l.VM, l.Run = s.Engagement, s.VM, s.Run
			case s.Run != "":
				l.Others = append(l.Others, s.Run)
			default:
				l.Others = append(l.Others, s.VM)
			}
		}
	}
	return lines
}

func (m *Matcher) judge(e logfile.Entry, direct bool) (engagement.WhoResult, string, finding) {
	source := e.Source
	if m.seenAs.Contains(source) {
		source = e.Forwarded // or else any of engage's
		if e.Forwarded.IsValid() && m.seenAs.Contains(e.Forwarded) {
			source = netip.Addr{}
		}
		e.SourcePort = 0
	}
	found := m.find(e, source)
	if found.basis == "" && e.Path == "" && e.Destination.IsValid() {
		if hits := m.near(connectionKey(reversed(e), e.Destination), e); len(hits) > 0 {
			found = finding{engagement.ByConnection, hits}
		}
	}
	switch {
	case found.basis != "":
		return engagement.WhoYes, "", found
	case len(found.hits) > 0:
		return engagement.WhoUnknown, "engage was sending from that address, but this is not on record; others may share the address, or something on the way has changed it", found
	}
	// Any visitor can write this header, so it counts only from a proxy that the caller has named.
	if e.Forwarded.IsValid() && source != e.Forwarded && !direct {
		if found = m.find(e, e.Forwarded); found.basis != "" {
			return engagement.WhoUnknown, "it claims to be forwarded for engage's address; if its source is the client's own proxy, say that engage is seen as that", found
		}
	}
	if !direct {
		if found = m.find(e, netip.Addr{}); found.basis == engagement.ByRequest || found.basis == engagement.ByConnection ||
			found.basis != "" && m.private && !source.IsPrivate() { // then there must be a NAT between the two
			return engagement.WhoUnknown, "engage sent such traffic at that time, but from another address; if a NAT or a proxy changes that, say which address engage is seen as", found
		}
	}
	return engagement.WhoNo, "", finding{}
}

// find looks for a line in the record as coming from the source, or if that is zero from any of engage's addresses.
func (m *Matcher) find(e logfile.Entry, source netip.Addr) finding {
	sending := m.near(key{kind: sent, source: source}, e)
	if len(sending) == 0 {
		return finding{}
	}
	var found finding
	switch {
	case e.Path != "":
		found = m.findRequest(e, source, sending)
	case !e.Destination.IsValid():
		found = finding{engagement.ByAddress, sending}
	case e.SourcePort != 0 && e.Port != 0:
		found = finding{engagement.ByConnection, m.near(connectionKey(e, source), e)}
	default:
		found = finding{engagement.ByDestination, m.near(destinationKey(e, source), e)}
	}
	if len(found.hits) == 0 {
		return finding{hits: sending}
	}
	return found
}

func (m *Matcher) findRequest(e logfile.Entry, source netip.Addr, sending []hit) finding {
	for _, k := range requestKeys(e) {
		hits := slices.DeleteFunc(m.near(k, e), func(request hit) bool {
			return !slices.ContainsFunc(sending, func(flow hit) bool { return m.senders[flow.sender].VM == m.senders[request.sender].VM })
		})
		if len(hits) > 0 {
			return finding{engagement.ByRequest, hits}
		}
	}
	return finding{engagement.ByAddress, m.near(key{kind: unread, source: source}, e)}
}

func (m *Matcher) near(k key, e logfile.Entry) []hit {
	if e.Coarse {
		return m.index.near(k, e.At, m.within+59)
	}
	return m.index.near(k, e.At, m.within)
}

// what says in short what a line is about.
func what(e logfile.Entry) string {
	switch {
	case e.Path != "":
		return safe.Line(safe.Shorten(strings.TrimSpace(e.Method+" "+e.Path), 120))
	case e.Port != 0 && e.Destination.IsValid():
		return strings.TrimSuffix(netip.AddrPortFrom(e.Destination, uint16(e.Port)).String()+"/"+e.Protocol, "/")
	case e.Destination.IsValid():
		return strings.TrimSuffix(e.Destination.String()+"/"+e.Protocol, "/")
	}
	return ""
}
