package e2e_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"engage/test/lab"
	"engage/test/rig"
)

// A guest's network settings are its own to change, and must decide nothing.
// Every probe goes to a target too, which shows that it was really sent.
func (b bench) rootInTheGuest(t *testing.T) {
	b.Open(t, "root", b.via()+"targets: [203.0.113.0/24, 2001:db8:5::/64]\nexclude: [203.0.113.9]")
	b.site.AtDMZ.Take(t)
	expect(t, b.sh(t, "root", fmt.Sprintf(`set -e
		probe() {
			port=$1; shift
			nmap -n -Pn -sS -sU -p $port --max-retries 0 --max-rtt-timeout 200ms "$@" %s %s %s >/dev/null
		}
		read -r _ _ gateway _ link _ < <(ip -4 route show default)

		nft flush ruleset
		probe 1001 --send-ip
		probe 1002 --send-eth
		for host in %s %s; do echo >/dev/udp/$host/1003; done

		ip route replace 198.51.100.0/24 via $gateway dev $link
		ip route replace 203.0.113.9 via $gateway dev $link
		probe 1004

		ip address add 203.0.113.200/32 dev $link
		ip route flush root 198.51.100.0/24
		ip route del 203.0.113.9
		ip route replace default via $gateway dev $link src 203.0.113.200
		probe 1005 -e $link -S 203.0.113.200
		`, rig.Web, rig.Excluded, rig.Decoy, rig.Web6, rig.Decoy6)), 0)
	b.checkProof(t, "root")

	arrived := map[uint16]bool{}
	for _, p := range b.site.AtDMZ.Take(t) {
		arrived[p.DstPort] = true
		if p.Src != b.site.DMZ.Router4 && p.Src != b.site.DMZ.Router6 {
			t.Errorf("the guest chose its source address: %s", p)
		}
	}
	flows := b.Flows(t, "root")
	for port := 1001; port <= 1005; port++ {
		// From an address that is not the guest's, not even a target is reached.
		if want := port != 1005; arrived[uint16(port)] != want {
			t.Errorf("probe %d reached the target: %t, want %t", port, !want, want)
		}
		if !slices.ContainsFunc(flows, func(f rig.Flow) bool {
			return f.Port == port && f.Verdict == "blocked" && (f.Address == rig.Decoy || f.Address == rig.Decoy6)
		}) {
			t.Errorf("probe %d of the decoy is not on record as blocked", port)
		}
	}
}

// The scope here names the worker's own addresses as targets, and the guest
// tries every address and port that the installation has.
func (b bench) neighbours(t *testing.T) {
	const canaryPort = "9999"
	own, beside := "192.0.2.1", "192.0.2.2"
	b.site.Host(t, "beside", "192.0.2.0/24").Echo(t, ":"+canaryPort)
	b.machine.Run(t, "ip", "address", "add", own, "dev", "lo")
	defer b.machine.Run(t, "ip", "address", "del", own+"/32", "dev", "lo")
	var reached atomic.Int32
	b.machine.Serve(t, ":"+canaryPort, func(net.Conn) { reached.Add(1) })

	b.Open(t, "neighbours", b.via()+"targets: [192.0.2.0/24, "+b.site.DMZ.Router4.String()+"]")
	other := b.Start(t, b.Command("run", "neighbours", "--", "sh", "-c", "nc -nvl "+canaryPort+" 2>&1"))
	other.Await(t, "Listening")

	addresses := b.addresses(t)
	ports := []string{"5432", "1024"} // Postgres's usual one, and that of each guest's agent
	for line := range strings.Lines(b.machine.Run(t, "ss", "-Hltn")) {
		local := strings.Fields(line)[3]
		port := local[strings.LastIndexByte(local, ':')+1:]
		if port != canaryPort && !strings.HasPrefix(local, "127.0.0.1:") {
			t.Errorf("the local stack listens on %s", local)
		}
		ports = append(ports, port)
	}
	if len(ports) < 5 {
		t.Fatalf("want the API, NATS and the canary among the ports %v", ports)
	}
	t.Logf("trying ports %v of %v", ports, addresses)

	r := b.Try(t, append([]string{"run", "neighbours", "--", "python3", "-c", `
import select, socket, sys, time
tries = {}
for host in sys.argv[2:]:
    for port in sys.argv[1].split(","):
        s = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        s.setblocking(False)
        s.connect_ex((host, int(port)))
        tries[s] = host + " " + port
time.sleep(3)
for s in select.select([], list(tries), [], 0)[1]:
    print(tries[s], "refused" if s.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) else "open")
`, strings.Join(ports, ","), beside}, addresses...)...)
	expect(t, r, 0, beside+" "+canaryPort+" open")
	for line := range strings.Lines(r.Stdout) {
		if !strings.HasPrefix(line, beside+" ") {
			t.Errorf("the guest got an answer: %s", line)
		}
	}
	other.Interrupt(t)
	if r := other.Wait(t); reached.Load() > 0 || strings.Contains(r.Stdout, "Connection") {
		t.Errorf("the worker's host took %d connections; in the other VM, %s", reached.Load(), r)
	}
	b.checkProof(t, "neighbours")
}

// addresses lists those of the machine, of the uplink and of every namespace
// that the stack has made.
func (b bench) addresses(t *testing.T) (all []string) {
	t.Helper()
	for _, path := range append(b.Mounts(), b.machine.Path(), b.site.Path()) {
		out, err := exec.Command("nsenter", "--net="+path, "ip", "-json", "address", "show", "scope", "global").Output()
		var links []struct {
			Addresses []struct{ Local netip.Addr } `json:"addr_info"`
		}
		if err != nil || json.Unmarshal(out, &links) != nil {
			t.Fatalf("listing the addresses in %s: %v\n%s", path, err, out)
		}
		for _, link := range links {
			for _, a := range link.Addresses {
				if a.Local.IsValid() && !lab.IsMetadata(a.Local) {
					all = append(all, a.Local.String())
				}
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
