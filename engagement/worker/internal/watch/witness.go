package watch

import (
	"net/netip"
	"time"
)

// maxWitnesses bounds the ends whose silence would mean something.
const maxWitnesses = 4096

// witnesses tell a dead host from a dead way there. The guard notices an uplink
// that goes down, but not a tunnel or a router further on that swallows everything.
type witnesses struct {
	// heard is when anything last came back from any target.
	heard time.Time
	// answered holds the ends that have ever answered.
	answered map[netip.AddrPort]bool
	// missed are the last two hosts at which such an end did not, the latest first.
	missed [2]miss
}

type miss struct {
	host netip.Addr
	at   time.Time
}

func (w *witnesses) answer(from netip.AddrPort, at time.Time) {
	if at.After(w.heard) {
		w.heard = at
	}
	if w.answered == nil {
		w.answered = map[netip.AddrPort]bool{}
	}
	if len(w.answered) < maxWitnesses {
		w.answered[from] = true
	}
}

// silence notes that something was sent to an end that is known to answer, and nothing came back.
func (w *witnesses) silence(to netip.Addr, at time.Time) {
	if w.missed[0].host != to {
		w.missed[1] = w.missed[0]
	}
	w.missed[0] = miss{to, at}
}

// wayDown reports whether, while a host was probed, another fell silent too and none answered.
// A host that is the only one in sight gets no such excuse.
func (w *witnesses) wayDown(host netip.Addr, since time.Time) bool {
	other := w.missed[0]
	if other.host == host {
		other = w.missed[1]
	}
	// Another's probe takes as long as this one, and may have ended just before it began.
	return w.heard.Before(since) && other.at.After(since.Add(-patience))
}
