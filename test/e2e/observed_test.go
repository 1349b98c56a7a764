package e2e_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

func TestOnlyWhatWasObserved(t *testing.T) {
	b := onNamespaceUplink(t)
	const resolver, shared = "192.0.2.53", "203.0.113.20"
	var asked sync.Map
	b.site.DMZ.HTTP(t, shared+":80", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked.Store(r.Host, true) }))
	b.site.Host(t, "dns", resolver).DNS(t, resolver+":53", "www.example.com. A "+shared, "shop.example.com. A "+shared, "api.example.com. A "+shared)
	b.Must(t, "uplink", "add", "named", "--namespace", b.site.Path(), "--resolver", resolver)
	opened := b.Must(t, "start", b.Scope(t, "seen", "uplink: named\ntargets: [www.example.com, shop.example.com, api.example.com, 203.0.113.16/28]"))
	if strings.Contains(opened, "No open port") {
		t.Errorf("with no plan, start says\n%s", opened)
	}
	vm := strings.TrimSpace(b.Must(t, "vm", "create", "seen"))
	states := func() map[string]engagement.CoverageState {
		var c engagement.Coverage
		b.JSON(t, &c, "coverage", "seen")
		states := map[string]engagement.CoverageState{}
		for _, h := range c.Hosts {
			states[h.Host] = h.State
		}
		return states
	}

	t.Run("coverage", func(t *testing.T) {
		b.Must(t, "vm", "exec", vm, "--", "bash", "-c", `getent hosts api.example.com leak.example.net; curl -s www.example.com shop.example.com
			nmap -n -Pn -sS -p80 --max-retries 0 --host-timeout 2s --ttl 1 203.0.113.21; nmap -n -Pn -sS -p80 203.0.113.22`)
		got, arrived := states(), b.site.AtDMZ.Take(t)
		for _, name := range []string{"www.example.com", "shop.example.com", "api.example.com"} {
			_, was := asked.Load(name)
			if want := map[bool]engagement.CoverageState{true: engagement.CoverageTested, false: engagement.CoverageAddressOnly}[was]; got[name] != want {
				t.Errorf("%s is %q, want %s by the web server's log", name, got[name], want)
			}
		}
		for address, sent := range map[string]bool{"203.0.113.21": false, "203.0.113.22": true} {
			if captured := len(rig.To(address, arrived)) > 0; captured != sent || got[address] == "" || got[address] == engagement.CoverageTested != captured {
				t.Errorf("%s is %q, and the capture has packets for it: %v", address, got[address], captured)
			}
		}
		if status := b.Must(t, "status", "seen"); strings.Contains(status, " 0 blocked") {
			t.Errorf("after a refused lookup, the status is\n%s", status)
		}
		b.Must(t, "vm", "exec", vm, "--", "nmap", "-Pn", "-sS", "-p81", "www.example.com", "shop.example.com", "api.example.com")
		if got := states(); got["api.example.com"] != engagement.CoverageTested {
			t.Errorf("after all three were scanned, the hosts are %v", got)
		}
	})

	// who asks about the first packet that the capture has for an address.
	who := func(t *testing.T, address string, want ...string) {
		t.Helper()
		var arrived []lab.Packet
		rig.Eventually(t, "a packet for "+address, func() bool {
			arrived = rig.To(address, b.site.AtDMZ.Packets(t))
			return len(arrived) > 0
		})
		var answer rig.Result
		rig.Eventually(t, "its flow", func() bool {
			answer = b.Try(t, "who", arrived[0].Time.Format(time.RFC3339), address)
			return strings.HasPrefix(answer.Stdout, "Yes")
		})
		expect(t, answer, 0, want...)
	}
	const await = "until [ -e %s ]; do sleep 0.2; done; curl -s -m 5 %s"

	t.Run("a job in the background", func(t *testing.T) {
		b.Must(t, "vm", "exec", vm, "--", "bash", "-c", "("+fmt.Sprintf(await, "first", "203.0.113.23")+") >/dev/null 2>&1 &")
		starter := b.LastRun(t, "seen").ID
		b.Must(t, "vm", "exec", vm, "--", "bash", "-c", "touch first; sleep 2")
		who(t, "203.0.113.23", starter)
	})

	t.Run("two commands at once", func(t *testing.T) {
		b.Must(t, "vm", "exec", vm, "--detach", "--", "bash", "-c", fmt.Sprintf(await, "second", "203.0.113.24")+"; touch sent; sleep 600")
		sender := b.LastRun(t, "seen").ID
		b.Must(t, "vm", "exec", vm, "--", "bash", "-c", "touch second; until [ -e sent ]; do sleep 0.2; done")
		who(t, "203.0.113.24", sender, b.LastRun(t, "seen").ID)
		if flows := b.Must(t, "flows", "seen", "--address", "203.0.113.24", "--json"); !strings.Contains(flows, sender) {
			t.Errorf("the flows do not name %s:\n%s", sender, flows)
		}
	})

	t.Run("a connection through the guest, beside a command", func(t *testing.T) {
		var token engagement.Token
		b.JSON(t, &token, "token", "create", "seen", "--role", "operator", "--holder", "visitor")
		b.site.AtDMZ.Take(t)
		conn, err := b.Client(t, token.Secret).Dial(t.Context(), vm, net.JoinHostPort(shared, "80"))
		if err != nil {
			t.Fatal(err)
		}
		conn.Close()
		rig.Eventually(t, "a flow of the visitor's", func() bool { return strings.Contains(b.Must(t, "flows", "seen", "--json"), `"actor":"visitor`) })
		who(t, shared, "visitor: a connection through the VM to "+shared+":80")
	})
	b.Must(t, "stop", "seen")
	b.checkProof(t, "seen")
}
