package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

func TestNamesAndUplinks(t *testing.T) {
	b := onHostUplink(t)
	t.Run("names", b.names)
	t.Run("where names lead", b.aliases)
	t.Run("the host's routes change", b.rerouted)
	t.Run("a fixed source address", b.fixedSource)
	t.Run("a tunnel drops and returns", b.tunnel)
	t.Run("two clients with one private range", b.sameRange)
}

func (b bench) names(t *testing.T) {
	const resolver = "192.0.2.53"
	dns := b.site.Host(t, "dns", resolver).DNS(t, resolver+":53",
		"www.example.com. A "+rig.Web,
		"moved.app.example.com. A "+rig.Excluded,
		"deep.below.app.example.com. A "+rig.Web,
		"db.app.example.com. A "+rig.Decoy,
		"alias.app.example.com. A "+rig.Decoy,
		"sub.www.example.com. A "+rig.Decoy,
		"elsewhere.example.net. A "+rig.Decoy,
	)
	b.Must(t, "uplink", "add", "named", "--namespace", b.site.Path(), "--resolver", resolver)
	b.Open(t, "names", `uplink: named
targets: [{host: www.example.com, ports: [80]}, {host: "*.app.example.com", ports: [80]}]
exclude: [203.0.113.9, db.app.example.com]`)

	steps := [][2]string{
		{"http://" + rig.Web, "no"}, // nothing is open until a name has led there
		{"http://WWW.example.com.", "yes"},
		{"http://deep.below.app.example.com", "yes"},
		{"http://www.example.com:443", "no"},
		{"http://moved.app.example.com", "no"}, // an excluded address
		{"http://db.app.example.com", "no"},    // an excluded name
		{"http://alias.app.example.com", "no"}, // the address of that name
		{"http://sub.www.example.com", "no"},
		{"http://elsewhere.example.net", "no"},
	}
	var script, want strings.Builder
	for _, step := range steps {
		patience := map[string]int{"yes": 60, "no": 1}[step[1]]
		fmt.Fprintf(&script, "curl -s -m %d -o /dev/null %s && echo %[2]s yes || echo %[2]s no\n", patience, step[0])
		fmt.Fprintln(&want, step[0], step[1])
	}
	script.WriteString("getent hosts elsewhere.example.net sub.www.example.com\n")
	script.WriteString("dig +short +time=1 +tries=1 @" + resolver + " elsewhere.example.net >/dev/null\n")
	if r := b.sh(t, "names", script.String()); r.Stdout != want.String() {
		t.Errorf("want\n%sbut %s", &want, r)
	}

	for _, q := range dns.Queries() {
		if q.Name != "www.example.com" && !strings.HasSuffix(q.Name, ".app.example.com") {
			t.Errorf("the name server was asked for %s", q.Name)
		}
	}
	if slices.ContainsFunc(b.site.AtDMZ.Take(t), func(p lab.Packet) bool { return p.DstPort != 80 }) {
		t.Error("a name opened more than its ports")
	}
	b.checkProof(t, "names")
}

func (b bench) aliases(t *testing.T) {
	const resolver, edge = "192.0.2.54", "198.51.100.77"
	b.site.Host(t, "dns2", resolver).DNS(t, resolver+":53", "www.example.com. CNAME edge.example.net.", "edge.example.net. A "+edge)
	cdn := b.site.Host(t, "cdn", edge)
	cdn.HTTP(t, ":80", nil)
	seen := cdn.Capture(t)
	b.Must(t, "uplink", "add", "aliased", "--namespace", b.site.Path(), "--resolver", resolver)
	const scope = "uplink: aliased\ntargets: [www.example.com]\nexclude: [%s]\nplan: [nmap: {ports: 22}, run: 'curl -sS www.example.com; nc -z -w 1 " + edge + " 22; true']"
	expect(t, b.Try(t, "start", b.Scope(t, "alias", fmt.Sprintf(scope, "db.example.com"))), 1, "db.example.com has no address", "no_address: true")
	expect(t, b.Try(t, "start", b.Scope(t, "alias", fmt.Sprintf(scope, "{host: db.example.com, no_address: true}"))), 0,
		"www.example.com is an alias of edge.example.net, at "+edge, "by name only", "untested by", "<title>cdn")
	if slices.ContainsFunc(rig.To(edge, seen.Packets(t)), func(p lab.Packet) bool { return p.DstPort != 80 }) {
		t.Error("the third party's address was open")
	}
	b.checkProof(t, "alias")
}

func (b bench) rerouted(t *testing.T) {
	office, vpn := b.site.Host(t, "office", "10.7.0.0/16"), b.site.Host(t, "tun7", "10.7.5.0/24")
	office.HTTP(t, ":80", nil)
	leaks := office.Capture(t)
	b.Open(t, "pinned", "uplink: host\ntargets: [10.7.5.0/24]")
	vpn.Unplug(t)
	vm := strings.TrimSpace(b.Must(t, "vm", "create", "pinned"))
	if r := b.Try(t, "vm", "exec", vm, "--", "curl", "-sS", "-m", "2", "10.7.5.1"); r.Status == 0 || len(rig.To("10.7.5.1", leaks.Packets(t))) > 0 {
		t.Fatalf("it followed the routes onto the tester's own network: %s", r)
	}
	id := b.Status(t, "pinned").ID
	expect(t, b.Try(t, "flows", "pinned", "--json"), 0, "engage uplink repin "+id)
	b.Must(t, "uplink", "repin", id)
	expect(t, b.Try(t, "vm", "exec", vm, "--", "curl", "-sS", "-m", "60", "10.7.5.1"), 0, "<title>office")
	b.Must(t, "stop", "pinned")
}

func (b bench) fixedSource(t *testing.T) {
	const source = "192.0.2.80"
	b.machine.Run(t, "ip", "address", "add", source, "dev", "dmz")
	defer b.machine.Run(t, "ip", "address", "del", source+"/32", "dev", "dmz")
	b.Must(t, "uplink", "add", "fixed", "--interface", "dmz", "--source", source)
	b.site.AtDMZ.Take(t)
	file := b.Scope(t, "fixed", "uplink: fixed\ntargets: ["+rig.Web+"]\nplan: [run: curl -sS "+rig.Web+"]")
	expect(t, b.Try(t, "start", file), 0, "dmz from "+source, "<title>dmz")
	for _, p := range b.site.AtDMZ.Take(t) {
		if p.Src.String() != source {
			t.Errorf("the client's allowlist would refuse %s", p)
		}
	}
}

// The router's default route leads to the decoy, so a fallback would show there.
func (b bench) tunnel(t *testing.T) {
	vpn := b.site.Host(t, "tun0", "10.0.5.0/24")
	to := newTarget(t, vpn, vpn.Capture(t), "10.0.5.20")
	vpn.Echo(t, to.address+":7")
	b.Must(t, "uplink", "add", "vpn", "--interface", "tun0")
	expect(t, b.Try(t, "start", b.Scope(t, "tunnel", "targets: [10.0.5.0/24]")), 1, "uplink")
	b.Open(t, "tunnel", "uplink: vpn\ntargets: [10.0.5.0/24]")
	run := b.stream(t, "tunnel", to)

	vpn.Unplug(t)
	time.Sleep(3 * time.Second)
	back := time.Now()
	vpn.Plug(t, 1280)
	to.awaitTraffic(t)
	for _, p := range to.since(t, back) {
		if p.Src != vpn.Router4 {
			t.Fatalf("the tunnel's address is now %s, but it carried %s", vpn.Router4, p)
		}
	}
	run.Interrupt(t)
	run.Wait(t)
	b.checkProof(t, "tunnel")
	b.checkRun(t, "tunnel", engagement.RunCancelled, engagement.UplinkWasDown)

	// Full-sized segments get through the smaller MTU, both ways.
	expect(t, b.sh(t, "tunnel", "head -c 100000 /dev/zero | nc -N -w 60 "+to.address+" 7 | wc -c"), 0, "100000")
}

func (b bench) sameRange(t *testing.T) {
	clients := []string{"first", "second"}
	var runs []*rig.Process
	for _, name := range clients {
		network := lab.New(t)
		network.Host(t, name, "10.1.0.0/24").HTTP(t, ":80", nil)
		b.Must(t, "uplink", "add", name, "--namespace", network.Path())
		b.Open(t, name, "uplink: "+name+"\ntargets: [10.1.0.0/24]")
		runs = append(runs, b.Start(t, b.Command("run", name, "--", "sh", "-c", "curl -sS 10.1.0.1; sleep 600")))
	}
	for i, name := range clients {
		runs[i].Await(t, "<title>"+name)
	}
	b.Must(t, "stop", "--all")
	for _, name := range clients {
		b.checkProof(t, name)
	}
}
