//go:build linux

package egress_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"engage/egress"
	"engage/test/lab"
)

// named gives a revision the lab's name server.
func named(r egress.Revision) egress.Revision {
	r.Uplink.Resolvers = []netip.AddrPort{netip.MustParseAddrPort("192.0.2.53:53")}
	return r
}

// ask returns the response code and the answers' data, as "NOERROR 203.0.113.7".
func (g *guest) ask(network, server, name string, kind uint16) string {
	g.t.Helper()
	conn, err := g.dial(network, server, 20*time.Second)
	must(g.t, err)
	defer conn.Close()
	reply, _, err := (&dns.Client{Timeout: 20 * time.Second}).ExchangeWithConn(new(dns.Msg).SetQuestion(dns.Fqdn(name), kind), &dns.Conn{Conn: conn})
	must(g.t, err)
	text := dns.RcodeToString[reply.Rcode]
	for _, rr := range reply.Answer {
		text += " " + dns.Field(rr, 1)
	}
	return text
}

// arrives reports whether a SYN to the address reaches the capture.
func (g *guest) arrives(c *lab.Capture, address string) bool {
	g.t.Helper()
	g.send(to(address, unix.IPPROTO_TCP).bytes())
	return slices.ContainsFunc(c.Take(g.t), func(p lab.Packet) bool { return netip.AddrPortFrom(p.Dst, p.DstPort).String() == address })
}

const namedScope = `targets:
- {host: app.example.com, ports: [7]}
- "*.shop.example.com"
- 203.0.113.128/25
exclude:
- 203.0.113.9
- "*.old.shop.example.com"
dns: {zones: [corp.example.com], networks: [10.1.0.0/16]}`

func TestNamesOpenOnlyWhatTheScopeSays(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.0/24", "2001:db8:5::/64", "10.0.0.0/14")
	target.Echo(t, ":7")
	records := []string{
		"app.example.com. A 203.0.113.7", "app.example.com. AAAA 2001:db8:5::7", "secret.example.org. A 203.0.113.66",
		"www.shop.example.com. CNAME cdn.example.com.", "cdn.example.com. A 203.0.113.20",
		"excluded.shop.example.com. A 203.0.113.9", "loop.shop.example.com. A 127.0.0.1", "mapped.shop.example.com. AAAA ::ffff:203.0.113.9",
		"inner.shop.example.com. A 10.1.0.5", "outer.shop.example.com. A 10.2.0.5", "dc.corp.example.com. A 10.1.0.6",
		"alias.shop.example.com. CNAME db.old.shop.example.com.", "db.old.shop.example.com. A 203.0.113.21",
		"130.113.0.203.in-addr.arpa. PTR host.example.com.",
	}
	many := "NOERROR"
	for i := range 60 {
		records, many = append(records, fmt.Sprintf("many.shop.example.com. A 10.1.1.%d", i)), many+fmt.Sprintf(" 10.1.1.%d", i)
	}
	server := r.Host(t, "dns", "192.0.2.53").DNS(t, "192.0.2.53:53", records...)
	v, seen := r.start(named(revision(t, 1, namedScope))), target.Capture(t)
	if v.arrives(seen, "203.0.113.7:7") {
		t.Error("the address was open before its name was asked for")
	}
	for i, row := range []struct {
		name       string
		kind       uint16
		want       string
		open, shut string
	}{
		{"APP.Example.com", dns.TypeA, "NOERROR 203.0.113.7", "203.0.113.7:7", "203.0.113.7:8"},
		{"app.example.com", dns.TypeAAAA, "NOERROR 2001:db8:5::7", "[2001:db8:5::7]:7", "[2001:db8:5::8]:7"},
		{"www.shop.example.com", dns.TypeA, "NOERROR cdn.example.com. 203.0.113.20", "203.0.113.20:8", "203.0.113.7:8"},
		{"many.shop.example.com", dns.TypeA, many, "10.1.1.59:1", "10.1.1.60:1"},
		{"inner.shop.example.com", dns.TypeA, "NOERROR 10.1.0.5", "10.1.0.5:7", ""},
		{"outer.shop.example.com", dns.TypeA, "NOERROR", "", "10.2.0.5:7"},
		{"excluded.shop.example.com", dns.TypeA, "NOERROR", "", "203.0.113.9:7"},
		{"mapped.shop.example.com", dns.TypeAAAA, "NOERROR", "", "203.0.113.9:7"},
		{"loop.shop.example.com", dns.TypeA, "NOERROR", "", ""},
		{"alias.shop.example.com", dns.TypeA, "NOERROR db.old.shop.example.com.", "", "203.0.113.21:7"},
		{"none.shop.example.com", dns.TypeA, "NXDOMAIN", "", ""},
		{"dc.corp.example.com", dns.TypeA, "NOERROR 10.1.0.6", "", "10.1.0.6:7"},
		{"130.113.0.203.in-addr.arpa", dns.TypePTR, "NOERROR host.example.com.", "", ""},
		{"66.113.0.203.in-addr.arpa", dns.TypePTR, "REFUSED", "", ""},
		{"secret.example.org", dns.TypeA, "REFUSED", "", "203.0.113.66:7"},
		{"data.app.example.com", dns.TypeTXT, "REFUSED", "", ""},
		{"shop.example.com", dns.TypeA, "REFUSED", "", ""},
		{`x\.shop.example.com`, dns.TypeA, "REFUSED", "", ""},
		{`\027[2J.example.org`, dns.TypeA, "REFUSED", "", ""},
		{"db.old.shop.example.com", dns.TypeA, "REFUSED", "", ""},
		{"corp.example.com", dns.TypeAXFR, "REFUSED", "", ""},
	} {
		asked := len(server.Queries())
		got := v.ask([]string{"udp", "tcp"}[i%2], []string{"240.0.0.1:53", "[fd65:6e67:6167::1]:53"}[i/2%2], row.name, row.kind)
		if forwarded := len(server.Queries()) > asked; got != row.want || forwarded != (row.want != "REFUSED") {
			t.Errorf("%s: got %q, forwarded: %t; want %q", row.name, got, forwarded, row.want)
		}
		if row.open != "" && !v.arrives(seen, row.open) || row.shut != "" && v.arrives(seen, row.shut) {
			t.Errorf("%s: want %q open and %q shut", row.name, row.open, row.shut)
		}
		queries := v.whole().Queries
		if q := queries[len(queries)-1]; len(queries) != i+1 || !strings.EqualFold(q.Name, row.name) || !strings.HasPrefix(row.want, q.Result) {
			t.Errorf("%s is query %d: %+v", row.name, len(queries), q)
		}
	}
	if f := v.flow("203.0.113.7:7", egress.Allowed); f.Name != "app.example.com" || f.Line != 4 {
		t.Errorf("recorded as %+v", f)
	}
	if f := v.flow("192.0.2.53:53", egress.Allowed); f.Origin != egress.FromResolver || !f.Source.IsValid() {
		t.Errorf("the resolver's own flow is %+v", f)
	}
	// The guest cannot ask that server itself.
	v.send(to("192.0.2.53:53", unix.IPPROTO_UDP).bytes())
	if f := v.flow("192.0.2.53:53", egress.Blocked); f.Origin != egress.FromGuest {
		t.Errorf("recorded as %+v", f)
	}

	must(t, v.Apply(named(revision(t, 2, "targets: [{host: app.example.com, ports: [8]}]"))))
	if v.arrives(seen, "203.0.113.7:7") || !v.arrives(seen, "203.0.113.7:8") || v.arrives(seen, "203.0.113.20:8") {
		t.Error("the amendment did not judge the answers again")
	}
}

func TestExcludedNamesAreShutBeforeTheGuestSends(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "203.0.113.0/24").Capture(t)
	nameHost := r.Host(t, "dns", "192.0.2.53")
	text := "targets: [203.0.113.0/24]\nexclude:\n- db.example.com\n- {host: gone.example.com, no_address: true}\n"
	v := r.create()
	must(t, v.Apply(named(revision(t, 1, text))))
	if err := v.authorize(); err == nil || !strings.Contains(err.Error(), "example.com did not resolve") || v.arrives(seen, "203.0.113.7:7") {
		t.Fatalf("with no name server: %v", err)
	}
	if f := v.flow("203.0.113.7:7", egress.Shut); f.Code != "unresolved_exclusion" || !v.saw(egress.Unresolved) {
		t.Errorf("recorded as %+v", f)
	}
	nameHost.DNS(t, "192.0.2.53:53", "db.example.com. A 203.0.113.9", "hr.example.com. A 203.0.113.10")
	eventually(t, "the names resolve", func() bool { return v.authorize() == nil })
	v.keepAuthorized()
	for _, v := range []*vm{v, r.start(named(revision(t, 1, text)))} {
		if !v.arrives(seen, "203.0.113.10:7") || v.arrives(seen, "203.0.113.9:7") {
			t.Error("want the excluded name's address shut, and the next open")
		}
		if f := v.flow("203.0.113.9:7", egress.Blocked); f.Line != 5 {
			t.Errorf("recorded as %+v", f)
		}
	}
	must(t, v.Apply(named(revision(t, 2, text+"- hr.example.com"))))
	if v.arrives(seen, "203.0.113.10:7") {
		t.Error("a newly excluded name is still open")
	}
	eventually(t, "the rest is open", func() bool { return v.arrives(seen, "203.0.113.11:7") })
}

func TestAnAnswerThatRevealsAnExcludedHostShutsIt(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "203.0.113.0/24").Capture(t)
	server := r.Host(t, "dns", "192.0.2.53").DNS(t, "192.0.2.53:53", "db.example.com. A 203.0.113.9")
	v := r.start(named(revision(t, 1, "targets: [203.0.113.0/24, www.example.com]\nexclude: [{host: db.example.com, ports: [5432]}]")))
	server.Set(t, "www.example.com. CNAME db.example.com.", "db.example.com. A 203.0.113.10")
	if !v.arrives(seen, "203.0.113.10:5432") {
		t.Fatal("the new address was shut before anyone knew it")
	}
	v.ask("udp", "240.0.0.1:53", "www.example.com", dns.TypeA)
	if v.arrives(seen, "203.0.113.10:5432") || v.arrives(seen, "203.0.113.9:5432") || !v.arrives(seen, "203.0.113.10:80") {
		t.Error("want the excluded port shut at both addresses, and no other")
	}
}

func TestTheResolverObeysTheLease(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "dns", "192.0.2.53").Capture(t)
	v := r.start(named(revision(t, 1, namedScope)))
	// The VMM shares the resolver's namespace, but not its way out.
	inside(t, v.Namespace(), "bash", "-c", "echo 2>/dev/null >/dev/udp/192.0.2.53/53; true")
	if f := v.flow("192.0.2.53:53", egress.Blocked); f.Code != "source" {
		t.Errorf("recorded as %+v", f)
	}
	nothing(t, "the name server", seen)
	query, err := new(dns.Msg).SetQuestion("app.example.com.", dns.TypeA).Pack()
	must(t, err)
	p := to("240.0.0.1:53", unix.IPPROTO_UDP)
	for i, payload := range [][]byte{query, query[:5], query[:20]} {
		p.payload = payload
		v.send(p.bytes())
		eventually(t, "the query is recorded", func() bool { return len(v.whole().Queries) == i+1 })
	}
	if len(seen.Take(t)) == 0 {
		t.Fatal("the query was not forwarded")
	}
	must(t, egress.Stop(r.dir))
	p.payload = query
	v.send(p.bytes())
	v.flow("240.0.0.1:53", egress.Shut)
	nothing(t, "the name server", seen)
}
