//go:build linux

package egress_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"engage/egress"
	"engage/test/lab"
)

const proxyAddr = "240.0.1.1"

type noSecrets struct{}

func (noSecrets) Text(text string) string      { return text }
func (noSecrets) Reader(r io.Reader) io.Reader { return r }

// A proxyRig has a client's network, with two sites on one address, and another for tools.
type proxyRig struct {
	*rig
	siteHost     *lab.Host
	site, mirror *lab.Capture
	names        *lab.DNS
	proxy        egress.Proxy
}

func newProxyRig(t *testing.T) *proxyRig {
	r := &proxyRig{rig: newRig(t)}
	page := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, req.Host)
		for req.URL.Path == "/endless" && req.Context().Err() == nil {
			fmt.Fprint(w, strings.Repeat(".", 8192))
			time.Sleep(5 * time.Millisecond)
		}
	})
	site := r.Host(t, "site", "203.0.113.0/24", "2001:db8:5::/64")
	site.HTTP(t, ":80", page)
	site.Echo(t, ":7")
	r.names = r.Host(t, "dns", "192.0.2.53").DNS(t, "192.0.2.53:53",
		"shop.example.com. A 203.0.113.7", "other.example.com. A 203.0.113.7", "six.example.com. AAAA 2001:db8:5::7",
		"moved.example.com. A 203.0.113.9", "inside.example.com. A 10.0.0.1")
	tools := lab.New(t)
	mirror := tools.Host(t, "mirror", "198.51.100.8")
	mirror.HTTP(t, ":80", page)
	tools.Host(t, "dns", "198.51.100.53").DNS(t, "198.51.100.53:53", "packages.example.org. A 198.51.100.8")
	r.siteHost, r.site, r.mirror = site, site.Capture(t), mirror.Capture(t)

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	r.proxy = egress.Proxy{
		ProxySettings: egress.ProxySettings{Authority: &tls.Certificate{Leaf: &x509.Certificate{}, PrivateKey: key}, Share: 1, Conceal: noSecrets{}, Redact: noSecrets{}},
		ToolUplink:    egress.Uplink{Name: "tools", Namespace: tools.Path(), Resolvers: []netip.AddrPort{netip.MustParseAddrPort("198.51.100.53:53")}},
		ToolBytes:     1 << 30,
	}
	return r
}

func (r *proxyRig) revision(number int, body string) egress.Revision {
	rev := revision(r.t, number, body)
	rev.Uplink.Resolvers, rev.Proxy = []netip.AddrPort{netip.MustParseAddrPort("192.0.2.53:53")}, new(r.proxy)
	return rev
}

func (v *vm) request(url string) *http.Response {
	v.t.Helper()
	client := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return v.dial("tcp", proxyAddr+":80", 20*time.Second)
		},
	}}
	v.os()
	resp, err := client.Get(url)
	must(v.t, err)
	return resp
}

func (v *vm) fetch(url string, status int, text string) {
	v.t.Helper()
	resp := v.request(url)
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != status || !strings.Contains(string(body), text) {
		v.t.Fatalf("%s: got %d %q, want %d %q", url, resp.StatusCode, body, status, text)
	}
}

const proxied = `targets:
  - {host: shop.example.com, shared: true}
  - {host: six.example.com, shared: true}
  - {host: moved.example.com, shared: true}
  - {host: inside.example.com, shared: true}
exclude: [203.0.113.9]
tool_sources: [packages.example.org]
`

func TestProxyOpensOnlyItsNames(t *testing.T) {
	r := newProxyRig(t)
	v := r.start(r.revision(1, proxied))
	v.fetch("http://other.example.com/", 403, "no target covers it")
	v.fetch("http://moved.example.com/", 403, "203.0.113.9 is excluded")
	v.fetch("http://inside.example.com/", 403, "outside every target range")
	nothing(t, "the site", r.site)

	v.fetch("http://shop.example.com/", 200, "shop.example.com")
	v.fetch("http://six.example.com/", 200, "six.example.com")
	v.fetch("http://packages.example.org/", 200, "packages.example.org")
	for _, address := range []string{"203.0.113.7:80", "198.51.100.8:80", proxyAddr + ":22", "240.0.0.1:1025"} {
		if conn, err := v.dial("tcp", address, 200*time.Millisecond); err == nil {
			conn.Close()
			t.Errorf("the guest itself reached %s", address)
		}
	}
	for target, want := range map[string]egress.Flow{
		"203.0.113.7:80":     {Origin: egress.FromProxy, Name: "shop.example.com"},
		"[2001:db8:5::7]:80": {Origin: egress.FromProxy, Name: "six.example.com"},
		"198.51.100.8:80":    {Origin: egress.FromTools, Name: "packages.example.org"},
	} {
		if f := v.flow(target, egress.Allowed); f.Origin != want.Origin || f.Name != want.Name || f.Line == 0 || !f.Source.IsValid() || f.Received.Packets == 0 {
			t.Errorf("the flow to %s is %+v", target, f)
		}
	}
	if f := v.flow(proxyAddr+":22", egress.Blocked); f.Code != "proxy_only" {
		t.Errorf("a probe of the proxy's address is recorded as %+v", f)
	}
	if slices.ContainsFunc(r.names.Queries(), func(q lab.Query) bool { return q.Name == "packages.example.org" || q.Name == "other.example.com" }) {
		t.Errorf("the client's resolver was asked %v", r.names.Queries())
	}
	must(t, v.Close())
	if all := v.all(); !all.Final || all.Recorded() != all.Counters || all.Counters.Shut.Packets > 0 {
		t.Errorf("the sealed record adds up to %+v, and the kernel counted %+v", all.Recorded(), all.Counters)
	}
	if left, err := r.guard.Orphans(); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestProxyObeysLeaseAmendmentsAndCaps(t *testing.T) {
	r := newProxyRig(t)
	v := r.start(r.revision(1, proxied))
	ended := make(chan error, 2)
	for _, host := range []string{"shop.example.com", "packages.example.org"} {
		resp := v.request("http://" + host + "/endless")
		defer resp.Body.Close()
		go func() { _, err := io.Copy(io.Discard, resp.Body); ended <- err }()
	}
	v.pause()
	must(t, v.Shut())
	time.Sleep(100 * time.Millisecond)
	r.site.Take(t)
	r.mirror.Take(t)
	time.Sleep(500 * time.Millisecond)
	nothing(t, "the site, while shut,", r.site)
	nothing(t, "the mirror, while shut,", r.mirror)

	v.paused.Store(false)
	must(t, v.authorize())
	must(t, v.Apply(r.revision(2, "targets: [{host: other.example.com, shared: true}]")))
	for range 2 {
		if err := <-ended; err == nil {
			t.Error("an answer that was cut off passed for a whole one")
		}
	}
	v.fetch("http://shop.example.com/", 403, "no target covers it")
	v.fetch("http://packages.example.org/", 403, "no target covers it")
	v.fetch("http://other.example.com/", 200, "other.example.com")

	capped := r.revision(3, proxied)
	capped.Caps.BytesPerSecond, capped.Proxy.ToolBytes = 20_000, 100_000
	must(t, v.Apply(capped))
	resp := v.request("http://packages.example.org/endless")
	if n, err := io.Copy(io.Discard, resp.Body); err == nil || n > 100_000 || n < 50_000 {
		t.Errorf("with 100,000 bytes left, a tool source gave %d: %v", n, err)
	}
	resp.Body.Close()
	v.fetch("http://packages.example.org/", 403, "limits.tool_traffic")
	defer v.request("http://shop.example.com/endless").Body.Close()
	eventually(t, "the proxy is throttled", func() bool {
		return slices.ContainsFunc(v.whole().Flows, func(f egress.Flow) bool { return f.Origin == egress.FromProxy && f.Verdict == egress.Throttled })
	})
}

func TestReplayShutsTheNetwork(t *testing.T) {
	r := newProxyRig(t)
	var exchanges [][]byte
	const body = "targets: [{host: shop.example.com, shared: true}, 203.0.113.20]\nexclude: [moved.example.com]"
	r.proxy.Record = func(exchange []byte) error { exchanges = append(exchanges, exchange); return nil }
	live := r.start(r.revision(1, body))
	live.fetch("http://shop.example.com/a", 200, "shop.example.com")
	live.reach("203.0.113.20:7").Close()
	// Or the site would repeat its last packet, and the host's kernel answer that with a reset.
	eventually(t, "the site's end is closed too", func() bool { return strings.TrimSpace(r.siteHost.Run(t, "ss", "-Htn", "sport", "7")) == "" })
	must(t, live.Close())
	time.Sleep(100 * time.Millisecond)
	r.site.Take(t)
	asked := len(r.names.Queries())

	var err error
	r.proxy.Replay, err = egress.ReadRecording(exchanges)
	must(t, err)
	v := r.start(r.revision(1, body))
	v.fetch("http://shop.example.com/a", 200, "shop.example.com")
	v.fetch("http://shop.example.com/b", 403, "has no GET /b")
	if _, err := v.dial("tcp", "203.0.113.20:7", 200*time.Millisecond); err == nil {
		t.Error("a VM that replays reached a target")
	}
	nothing(t, "the site", r.site)
	if all := v.whole(); all.Counters.Allowed.Packets > 0 || len(r.names.Queries()) != asked || v.flow("203.0.113.20:7", egress.Shut).Code != "replay" {
		t.Errorf("the record of a replay is %+v", all)
	}
}

func TestAnAliasOfAThirdPartyIsReachedByNameOnly(t *testing.T) {
	r := newProxyRig(t)
	r.names.Set(t, "www.example.com. CNAME edge.cdn.example.net.", "a.shop.example.com. CNAME edge.cdn.example.net.", "edge.cdn.example.net. A 203.0.113.7",
		"own.example.com. CNAME web.example.com.", "web.example.com. A 203.0.113.8",
		"cloud.example.com. CNAME lb.example.net.", "lb.example.net. A 203.0.113.10")
	v := r.start(r.revision(1, "targets: [www.example.com, '*.shop.example.com', own.example.com, {host: cloud.example.com, shared: false}]"))
	for _, name := range []string{"www.example.com", "a.shop.example.com", "www.example.com"} {
		if got := v.ask("udp", "240.0.0.1:53", name, dns.TypeA); got != "NOERROR "+proxyAddr {
			t.Errorf("%s: got %q", name, got)
		}
		if v.arrives(r.site, "203.0.113.7:7") {
			t.Fatal("the third party's address is open")
		}
		v.fetch("http://"+name+"/", 200, name)
	}
	v.fetch("http://other.example.net/", 403, "no target covers it")
	for name, address := range map[string]string{"own.example.com": "203.0.113.8:7", "cloud.example.com": "203.0.113.10:7"} {
		if v.ask("udp", "240.0.0.1:53", name, dns.TypeA); !v.arrives(r.site, address) {
			t.Errorf("%s does not open its address", name)
		}
	}

	must(t, v.Apply(r.revision(2, "targets: [{host: www.example.com, shared: false}]")))
	if v.ask("udp", "240.0.0.1:53", "www.example.com", dns.TypeA); !v.arrives(r.site, "203.0.113.7:7") {
		t.Error("the amendment does not open the address")
	}
}
