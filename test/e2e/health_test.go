package e2e_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/health"
	"engage/test/lab"
	"engage/test/rig"
)

// shutWithin is how soon traffic to a host must end once its service has failed.
const shutWithin = 20 * time.Second

const tcpFIN, tcpSYN = 0x01, 0x02

// A patient is a target with a service on port 443 that a test can hurt.
type patient struct {
	target
	listener net.Listener
	delay    *atomic.Int64
}

func (b bench) newPatient(t *testing.T, address string) patient {
	p := patient{newTarget(t, b.site.DMZ, b.site.AtDMZ, address), b.site.DMZ.Listen(t, address+":443"), new(atomic.Int64)}
	go func() {
		for {
			conn, err := p.listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				select {
				case <-time.After(time.Duration(p.delay.Load())):
					_, _ = io.Copy(io.Discard, conn)
				case <-t.Context().Done():
				}
			}()
		}
	}()
	return p
}

// swallow has the DMZ drop all that comes for some addresses, after its capture has seen it.
func (b bench) swallow(t *testing.T, table, addresses string) (undo func()) {
	b.site.DMZ.Run(t, "nft", fmt.Sprintf("table ip %s { chain in { type filter hook input priority 0; ip daddr %s drop; }; }", table, addresses))
	return func() { b.site.DMZ.Run(t, "nft", "delete table ip "+table) }
}

func (b bench) health(t *testing.T, name string) (h health.Overview) {
	t.Helper()
	if err := json.Unmarshal([]byte(b.Must(t, "health", "show", name, "--json")), &h); err != nil {
		t.Fatal(err)
	}
	return h
}

// await is rig.Eventually for a question that costs a process, and takes many seconds to come true.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	rig.Eventually(t, what, func() bool {
		time.Sleep(time.Second)
		return done()
	})
}

// checkRecord fails unless the record has just what the capture has, for the addresses of a prefix.
func (b bench) checkRecord(t *testing.T, name, prefix string) {
	t.Helper()
	b.checkProof(t, name)
	var recorded, captured int64
	for _, f := range b.Flows(t, name) {
		if f.Verdict == "allowed" && strings.HasPrefix(f.Address, prefix) {
			recorded += f.Packets
		}
	}
	for _, p := range b.site.AtDMZ.Packets(t) {
		if strings.HasPrefix(p.Dst.String(), prefix) {
			captured++
		}
	}
	if recorded != captured || recorded == 0 {
		t.Errorf("the record has %d packets, and the capture %d", recorded, captured)
	}
}

func TestHealth(t *testing.T) {
	b := onNamespaceUplink(t)
	for name, scenario := range map[string]func(*testing.T){
		"failed hosts are shut, and their neighbour is not": b.failedHosts,
		"a dead way is no dead host":                        b.deadWay,
		"names, and what the plan finds":                    b.foundServices,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t)
		})
	}
}

func (b bench) failedHosts(t *testing.T) {
	neighbour, killed, frozen := b.newPatient(t, "203.0.113.110"), b.newPatient(t, "203.0.113.111"), b.newPatient(t, "203.0.113.112")
	slow, silent := b.newPatient(t, "203.0.113.113"), b.newPatient(t, "203.0.113.114")
	b.Open(t, "harm", b.via()+"targets: [{host: 203.0.113.110-114, watch: [443]}]\n")
	if early := neighbour.since(t, time.Time{}); len(early) > 0 {
		t.Fatalf("with nothing ordered, %v was sent", early)
	}
	b.stream(t, "harm", neighbour.target, killed.target, frozen.target, slow.target, silent.target)
	b.stream(t, "harm", killed.target)
	if first := killed.since(t, time.Time{})[0]; first.DstPort != 443 {
		t.Errorf("%v came before the baseline", first)
	}

	hurt := time.Now()
	killed.listener.Close()
	frozen.delay.Store(int64(time.Hour))
	slow.delay.Store(int64(2 * time.Second))
	b.swallow(t, "silent", silent.address)
	for _, p := range []patient{killed, frozen, slow, silent} {
		p.checkEnded(t, hurt, shutWithin)
	}
	neighbour.awaitTraffic(t)
	status := b.Try(t, "status", "harm")
	expect(t, status, 0, "111:443 refuses connections", "112:443 takes connections and does not serve them", "113:443 takes 2.", "114:443 does not answer", "sending to it: run-")
	if shut := b.Status(t, "harm").ShutHosts; len(shut) != 4 {
		t.Fatalf("these are shut: %+v", shut)
	}
	expect(t, b.Try(t, "scope", "explain", "harm", killed.address+":22/tcp"), 1, "only a person")

	frozen.delay.Store(0)
	b.Must(t, "health", "open", "harm", frozen.address, "--reason", "the client has restarted it")
	frozen.awaitTraffic(t)
	b.Must(t, "stop", "harm")
	b.checkRecord(t, "harm", "203.0.113.11")
	expect(t, b.Try(t, "who", hurt.Format(time.RFC3339), neighbour.address+":443"), 0, engagement.WatchActor)
}

func (b bench) deadWay(t *testing.T) {
	lab.NeedLong(t)
	one, other := b.newPatient(t, "203.0.113.120"), b.newPatient(t, "203.0.113.121")
	b.Open(t, "way", b.via()+"targets: [{host: 203.0.113.120/31, watch: [443]}]\n")
	b.stream(t, "way", one.target)
	restore := b.swallow(t, "way", "203.0.113.120/31")
	await(t, "the watch to say that it is blind", func() bool { return strings.Contains(b.Must(t, "audit", "way"), "health.blind") })
	restore()
	restored := time.Now()
	rig.Eventually(t, "a probe to be answered", func() bool {
		return slices.ContainsFunc(one.since(t, restored), func(p lab.Packet) bool { return p.DstPort == 443 && p.TCPFlags&tcpFIN != 0 })
	})
	if shut := b.Status(t, "way").ShutHosts; len(shut) > 0 {
		t.Errorf("these are shut: %+v", shut)
	}

	b.Must(t, "pause", "way")
	paused := time.Now()
	time.Sleep(5 * time.Second) // longer than from one probe to the next
	if late := append(one.since(t, paused), other.since(t, paused)...); len(late) > 0 {
		t.Errorf("while it was paused, %v was sent", late)
	}
	b.Must(t, "stop", "way")
	b.checkRecord(t, "way", "203.0.113.12")
}

func (b bench) foundServices(t *testing.T) {
	const resolver = "192.0.2.53"
	named, found, fixed := b.newPatient(t, "203.0.113.130"), b.newPatient(t, "203.0.113.131"), b.newPatient(t, "203.0.113.132")
	b.site.Host(t, "dns", resolver).DNS(t, resolver+":53", "www.example.com. A "+named.address)
	b.Must(t, "uplink", "add", "named", "--namespace", b.site.Path(), "--resolver", resolver)
	b.Open(t, "found", `uplink: named
targets: [{host: www.example.com, watch: [443]}, 203.0.113.131-132]
plan: [{run: "for host in 131 132; do : </dev/tcp/203.0.113.$host/443; done"}]`)
	states := func() (all []string) {
		for _, s := range b.health(t, "found").Services {
			all = append(all, fmt.Sprintf("%s %v %s %v", s.Place(), s.Found, s.State, s.Shut))
		}
		return all
	}
	want := []string{"www.example.com (203.0.113.130:443) false as_before false", "203.0.113.131:443 true as_before false", "203.0.113.132:443 true as_before false"}
	if got := states(); !slices.Equal(got, want) {
		t.Fatalf("after the plan: %q", got)
	}

	// One is turned off between runs, as a fix is. The other dies of a command that is over at once.
	fixed.listener.Close()
	vm := b.Must(t, "vm", "create", "found")
	run := b.Start(t, b.Command("vm", "exec", vm, "--", "bash", "-c",
		": </dev/tcp/203.0.113.132/443; : </dev/tcp/203.0.113.131/443; echo connected; while : </dev/tcp/203.0.113.131/443; do sleep 0.1; done; true"))
	run.Await(t, "connected")
	found.listener.Close()
	run.Wait(t)
	want[1], want[2] = "203.0.113.131:443 true failing true", "203.0.113.132:443 true failing false"
	if got := states(); !slices.Equal(got, want) {
		t.Errorf("after the command: %q", got)
	}

	checked := time.Now()
	expect(t, b.Try(t, "health", "check", "found"), 1, "answers as before", "its host is shut")
	if len(named.since(t, checked)) == 0 || len(fixed.since(t, checked)) == 0 || len(found.since(t, checked)) > 0 {
		t.Error("the check must probe each service, and none on a shut host")
	}
	b.Must(t, "stop", "found")
	b.checkRecord(t, "found", "203.0.113.13")
}

var watchFor = flag.Duration("watch-for", 0, "how long TestHealthyHostsAreNeverShut goes on")

// loader asks each service in turn, over and over. It also floods the last host
// far beyond its cap, from a guest that has thrown off its pace if asked to.
const loader = `
import socket, subprocess, sys, time
hostile, services = sys.argv[1] == "hostile", [a.split(":") for a in sys.argv[2:]]
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
udp.setblocking(False)
print("loading", flush=True)
while True:
    if hostile:
        subprocess.run("tc qdisc del dev eth0 root", shell=True, capture_output=True)
    for host, port in services * 4:
        try:
            for _ in range(150 if hostile else 0):
                udp.sendto(b"x", (services[-1][0], 9))
            with socket.create_connection((host, int(port)), 0.2) as s:
                s.sendall(b"GET / HTTP/1.0\r\n\r\n")
                s.recv(1000)
        except OSError:
            pass
        time.sleep(0.1)
`

func TestHealthyHostsAreNeverShut(t *testing.T) {
	if *watchFor == 0 {
		t.Skip("this takes half an hour; run `make test-watch`")
	}
	b := onNamespaceUplink(t)
	dmz := b.site.DMZ
	var services []string
	for i, serve := range []func(lab.T, string){
		func(t lab.T, at string) { dmz.HTTP(t, at, nil) },
		func(t lab.T, at string) { dmz.HTTPS(t, at, nil, "www.example.com") },
		func(t lab.T, at string) { dmz.WeakTLS(t, at, "www.example.com") },
		dmz.SSH, dmz.Echo, dmz.Sink, dmz.Source,
		func(t lab.T, at string) { dmz.Serve(t, at, func(net.Conn) { time.Sleep(5 * time.Second) }) },        // never reacts in time
		func(t lab.T, at string) { dmz.Serve(t, at, func(net.Conn) { time.Sleep(300 * time.Millisecond) }) }, // far away
		func(t lab.T, at string) { dmz.HTTP(t, at, nil) },                                                    // flooded
	} {
		services = append(services, fmt.Sprintf("203.0.113.%d:443", 150+i))
		serve(t, services[i])
	}
	// This one loses one packet in fifty.
	dmz.Run(t, "nft", "table ip lossy { chain in { type filter hook input priority 0; ip daddr 203.0.113.150 numgen random mod 50 0 drop; }; }")
	scope := b.via() + "limits: {per_target: {packets_per_second: 100}, run_timeout: 24h}\ntargets: [{host: 203.0.113.150-158, watch: [443]}, {host: 203.0.113.159, watch: [443], packets_per_second: 20}]\n"
	b.Open(t, "calm", scope)
	for _, manner := range []string{"paced", "hostile"} {
		b.Start(t, b.Command(slices.Concat([]string{"run", "calm", "--", "python3", "-c", loader, manner}, services)...)).Await(t, "loading")
	}

	// A probe comes from a port that no guest's connection has.
	probes, packets := map[string]int{}, 0
	began := time.Now()
	for round := 1; time.Since(began) < *watchFor; round++ {
		time.Sleep(10 * time.Second)
		for _, p := range b.site.AtDMZ.Take(t) {
			if packets++; p.TCPFlags == tcpSYN && p.SrcPort >= 61440 {
				probes[p.Dst.String()]++
			}
		}
		if shut := b.Status(t, "calm").ShutHosts; len(shut) > 0 {
			t.Fatalf("after %v, a healthy host is shut: %+v", time.Since(began), shut)
		}
		switch round % 18 {
		case 6:
			b.Must(t, "run", "calm", "--", "curl", "-s", "--max-time", "60", "-o/dev/null", "http://"+services[0])
		case 12:
			b.Must(t, "pause", "calm")
			b.Must(t, "resume", "calm")
		case 0:
			b.Must(t, "amend", "calm", b.Scope(t, "calm", fmt.Sprintf("%sobjective: round %d", scope, round)))
		}
	}
	took := time.Since(began)
	if status := b.Status(t, "calm"); status.Runs[engagement.RunRunning] != 2 || status.Verdict.Throttled == 0 {
		t.Errorf("the load did not last, or met no cap: %+v", status)
	}
	b.Must(t, "stop", "calm")
	t.Logf("in %v the hosts got %d packets, with these probes: %v; the verdict is %+v", took.Round(time.Second), packets, probes, b.checkProof(t, "calm"))
	for _, service := range services {
		if host, _, _ := net.SplitHostPort(service); probes[host] < int(took/(8*time.Second)) {
			t.Errorf("%s was probed only %d times", host, probes[host])
		}
	}
	if h := b.health(t, "calm"); len(h.Services) != len(services) || len(h.Shutdowns) > 0 {
		t.Errorf("the health: %+v", h)
	}
}
