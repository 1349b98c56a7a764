package logmatch

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/engagement/internal/logfile"
)

var (
	noon                 = time.Date(2027, 1, 12, 12, 0, 0, 0, time.UTC)
	ours, theirs, target = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("198.51.100.9"), netip.MustParseAddr("203.0.113.7")
)

func after(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }

func by(run string) Sender { return Sender{"e", "vm of " + run, run} }

// judged holds lines against a record in which fuzz asks for pages at noon and again does 30 s later,
// tls has a connection that is not read at ten past, and scan probes a port at twenty past.
func judged(from netip.Addr, seenAs string, entries ...logfile.Entry) string {
	prefix, _ := netip.ParsePrefix(seenAs)
	m := New(entries, time.Minute, prefix)
	ask := func(run string, second int, path string, abridged bool) {
		m.AddRequest(Request{by(run), after(second), target, 80, "shop.example.com", "GET", path, abridged})
	}
	ask("fuzz", 0, "/admin", false)
	ask("fuzz", 0, "/a%20b?q=1", false)
	ask("fuzz", 0, "/login?key=[redacted]", true)
	ask("again", 30, "/admin", false)
	m.AddRequest(Request{Sender: by("tls"), At: after(600), Address: target, Port: 443})
	for run, f := range map[string]struct{ second, port int }{"fuzz": {0, 80}, "again": {30, 80}, "tls": {600, 443}, "scan": {1200, 22}} {
		m.AddFlow(Flow{by(run), after(f.second), after(f.second + 1), "tcp", from, target, 50000, f.port, run != "scan"})
	}
	var answers []string
	for _, l := range m.Judge() {
		answers = append(answers, strings.Join(strings.Fields(fmt.Sprint(l.Answer, " ", l.Basis, " ", l.Run, " ", strings.Join(l.Others, " "))), " "))
	}
	return strings.Join(answers, "; ")
}

func page(source netip.Addr, second int, path string) logfile.Entry {
	return logfile.Entry{At: after(second), Source: source, Method: "GET", Path: path}
}

func probe(source netip.Addr, sourcePort, port int) logfile.Entry {
	return logfile.Entry{At: after(1200), Source: source, SourcePort: sourcePort, Destination: target, Port: port, Protocol: "tcp"}
}

func TestJudge(t *testing.T) {
	forwarded := func(client netip.Addr) logfile.Entry {
		e := page(theirs, 600, "/")
		e.Forwarded = client
		return e
	}
	withoutQuery := page(ours, 0, "/a b")
	withoutQuery.NoQuery = true
	private := netip.MustParseAddr("10.0.0.2")
	for name, c := range map[string]struct{ got, want string }{
		"the nearest run first":                 {judged(ours, "", page(ours, 2, "/admin"), page(ours, 29, "/admin")), "yes request fuzz again; yes request again fuzz"},
		"the window's edge":                     {judged(ours, "", page(ours, -60, "/admin"), page(ours, -61, "/admin")), "yes request fuzz; no"},
		"as servers log a path":                 {judged(ours, "", page(ours, 0, "/a+b?q=1"), withoutQuery, page(ours, 0, "/login?key=hunter2")), "yes request fuzz; yes request fuzz; yes request fuzz"},
		"another client asks for the same page": {judged(ours, "", page(theirs, 0, "/admin"), page(ours, 0, "/admin")), "no; yes request fuzz again"},
		"which alone could be a NAT":            {judged(ours, "", page(theirs, 0, "/admin"), page(theirs, 0, "/cart")), "unknown request fuzz again; no"},
		"which the caller knows":                {judged(ours, "198.51.100.0/24", page(theirs, 0, "/admin"), probe(theirs, 1, 22)), "yes request fuzz again; yes destination scan"},
		"a private address is never seen":       {judged(private, "", page(theirs, 600, "/"), page(theirs, 900, "/")), "unknown address tls; no"},
		"another at our address":                {judged(ours, "", page(ours, 0, "/cart"), page(ours, 0, "/a%20b?q=2"), page(ours, 1200, "/")), "unknown fuzz again; unknown fuzz again; unknown scan"},
		"TLS that was not read":                 {judged(ours, "", page(ours, 600, "/cart"), page(theirs, 600, "/cart")), "yes address tls; no"},
		"a header that anybody can send":        {judged(ours, "", forwarded(ours)), "unknown address tls"},
		"from the client's own proxy":           {judged(ours, "198.51.100.9/32", forwarded(ours), forwarded(target)), "yes address tls; no"},
		"packets":                               {judged(ours, "", probe(ours, 50000, 22), probe(ours, 0, 22), probe(ours, 0, 0), reversed(probe(ours, 50000, 22))), "yes connection scan; yes destination scan; yes destination scan; yes connection scan"},
		"packets that are not on record":        {judged(ours, "", probe(ours, 50001, 22), probe(ours, 50000, 23), probe(theirs, 50000, 22)), "unknown scan; unknown scan; no"},
	} {
		if c.got != c.want {
			t.Errorf("%s: %s, want %s", name, c.got, c.want)
		}
	}
}

func TestTheIndexAgreesWithLookingAtEverything(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		x := index{wanted: map[key]int{{}: 0}, marks: map[slot][]mark{}, until: 1 << 40}
		at, within := random.IntN(600), random.IntN(200)
		var want []hit
		for sender := range 3 {
			nearest := within + 1
			for range random.IntN(4) {
				first := random.IntN(600)
				last := first + random.IntN(1+random.IntN(150))
				x.add(key{}, sender, after(first), after(last))
				nearest = min(nearest, max(first-at, at-last, 0))
			}
			if nearest <= within {
				want = append(want, hit{sender, int64(nearest)})
			}
		}
		slices.SortStableFunc(want, func(a, b hit) int { return int(a.distance - b.distance) })
		if got := x.near(key{}, after(at), int64(within)); !slices.Equal(got, want) {
			t.Fatalf("within %d of %d are %v, want %v", within, at, got, want)
		}
	}
}
