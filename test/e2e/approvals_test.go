package e2e_test

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

// caller keeps sending datagrams to each host, and talks without pause to
// whoever connects to port 8080.
const caller = `
import socket, sys, time
out = socket.socket(type=socket.SOCK_DGRAM)
server = socket.create_server(("", 8080))
server.setblocking(False)
peers = []
print("streaming", flush=True)
while True:
    for act in [lambda: peers.append(server.accept()[0])] + [lambda p=p: p.send(b"x", socket.MSG_DONTWAIT) for p in peers]:
        try:
            act()
        except OSError:
            pass
    for host in sys.argv[2:]:
        out.sendto(b"x", (host, int(sys.argv[1])))
    time.sleep(0.02)
`

func (b bench) approvals(t *testing.T) {
	const inScope, outOfScope = "203.0.113.33", "203.0.113.99"
	open := newTarget(t, b.site.DMZ, b.site.AtDMZ, "203.0.113.32")
	gated := newTarget(t, b.site.DMZ, b.site.AtDMZ, "203.0.113.34")
	b.Open(t, "gate", b.via()+"targets: [203.0.113.32/28, {host: "+gated.address+", approval: true}]")
	vm := b.Must(t, "vm", "create", "gate")
	b.Start(t, b.Command("vm", "exec", vm, "--", "python3", "-c", caller, streamPort, gated.address, open.address)).Await(t, "streaming")
	open.awaitTraffic(t)
	uplink := open.since(t, time.Time{})[0].Src

	// callBack reports whether the guest answers a connection from an address.
	callBack := func(from string, patience time.Duration) bool {
		var conn net.Conn
		if b.site.DMZ.Do(func() (err error) {
			dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}, Timeout: patience, KeepAlive: -1}
			conn, err = dialer.Dial("tcp", netip.AddrPortFrom(uplink, 8080).String())
			return err
		}) != nil {
			return false
		}
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetReadDeadline(time.Now().Add(patience)) // the read says if it is closed
		_, err := io.ReadFull(conn, make([]byte, 1))
		return err == nil
	}
	// fromGuest returns the data that has come through the listener since a moment.
	fromGuest := func(to string, since time.Time) []lab.Packet {
		const reset = 0x04 // is the uplink's own answer at a closed port
		return slices.DeleteFunc(target{to, b.site.AtDMZ}.since(t, since), func(p lab.Packet) bool { return p.SrcPort != 8080 || p.TCPFlags&reset != 0 })
	}
	ask := func(args ...string) string {
		return b.Must(t, append([]string{"approval", "request", "gate", "--reason", "a test"}, args...)...)
	}

	var shut time.Time
	for _, serverIsGone := range []bool{false, true} {
		forTarget, forListener := ask(gated.address), ask("--vm", vm, "--listen", "8080")
		open.awaitTraffic(t)
		if callBack(inScope, time.Second) || len(gated.since(t, shut)) > 0 {
			t.Fatalf("a request alone opened something: %d packets reached the gated target", len(gated.since(t, shut)))
		}

		// The time is short, so a loaded machine may miss it, but can never outlast it.
		var target, listener engagement.Approval
		b.JSON(t, &listener, "approve", forListener, "--for", "12s")
		b.JSON(t, &target, "approve", forTarget, "--for", "12s")
		if len(listener.Routes) != 1 || listener.Routes[0].Source != uplink {
			t.Errorf("the listener is said to be at %v, and the VM sends from %s", listener.Routes, uplink)
		}
		if !callBack(inScope, 5*time.Second) || callBack(outOfScope, time.Second) || len(fromGuest(outOfScope, time.Time{})) > 0 {
			t.Fatal("the listener does not answer exactly the hosts in scope")
		}
		gated.awaitTraffic(t)
		thaw := func() {}
		if serverIsGone {
			thaw = freeze(t, b.ServerPID(t))
		}
		time.Sleep(time.Until(target.Expires.Add(time.Second)))
		thaw()
		open.awaitTraffic(t)

		for what, end := range map[string]struct {
			at      time.Time
			packets []lab.Packet
		}{"target": {target.Expires, gated.since(t, shut)}, "listener": {listener.Expires, fromGuest(inScope, shut)}} {
			past := end.packets[len(end.packets)-1].Time.Sub(end.at)
			t.Logf("server gone: %v; the %s's last packet came %v after its expiry", serverIsGone, what, past.Round(time.Millisecond))
			if past > 50*time.Millisecond { // the kernel's timers have ticks
				t.Errorf("the %s outlasted its approval", what)
			}
		}
		shut = target.Expires.Add(time.Second)
	}

	// A port that the uplink's host uses is not taken from it, and costs the VM nothing else.
	b.site.Listen(t, ":8081")
	b.Must(t, "approve", ask("--vm", vm, "--listen", "8081"))
	open.awaitTraffic(t)
	rig.Eventually(t, "the log to say why", func() bool { return strings.Contains(b.Must(t, "audit", "gate", "--json"), "listeners are not open") })

	b.Must(t, "vm", "rm", vm)
	b.checkProof(t, "gate")
	flows := b.Must(t, "flows", "gate", "--json")
	for _, want := range []string{`"origin":"target"`, `"code":"needs_approval"`, `"address":"` + outOfScope + `"`} {
		if !strings.Contains(flows, want) {
			t.Errorf("no flow has %s", want)
		}
	}
	bundle := b.File(t, "gate.evidence", "")
	b.Must(t, "evidence", "export", "gate", "-o", bundle)
	b.Must(t, "evidence", "verify", bundle)
}
