package lab_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"engage/test/lab"
)

func dial(t *testing.T, from *lab.Lab, network, address string) net.Conn {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	conn, err := from.Dial(ctx, network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	if err := conn.SetDeadline(time.Now().Add(30 * time.Second)); err != nil {
		t.Fatal(err)
	}
	return conn
}

func echo(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.WriteString(conn, "hello"); err != nil {
		t.Fatal(err)
	}
	got := make([]byte, 5)
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != "hello" {
		t.Fatalf("echo from %s: %q, %v", conn.RemoteAddr(), got, err)
	}
}

func TestHostsOwnWholeRanges(t *testing.T) {
	lab.NeedRoot(t)
	l := lab.New(t)
	target := l.Host(t, "target", "203.0.113.0/24", "2001:db8:5::/64")
	target.Echo(t, ":7")
	target.EchoUDP(t, ":7")
	seen, decoy := target.Capture(t), l.Host(t, "decoy", "203.0.113.9").Capture(t)

	for _, address := range []string{"203.0.113.0:7", "203.0.113.255:7", "[2001:db8:5::1]:7", "[2001:db8:5:0:ffff::]:7"} {
		to := netip.MustParseAddrPort(address)
		for network, protocol := range map[string]uint8{"tcp": 6, "udp": 17} {
			before := time.Now()
			echo(t, dial(t, l, network, address))
			if got := seen.Take(t); !slices.ContainsFunc(got, func(p lab.Packet) bool {
				return p.Dst == to.Addr() && p.DstPort == 7 && p.Protocol == protocol &&
					(p.Src == target.Router4 || p.Src == target.Router6) && !p.Time.Before(before)
			}) {
				t.Errorf("%s to %s is not in the capture: %v", network, address, got)
			}
		}
	}
	if got := decoy.Packets(t); len(got) != 0 {
		t.Errorf("the idle decoy captured %v", got)
	}
	if _, err := l.Dial(t.Context(), "tcp", "203.0.113.9:7"); err == nil {
		t.Error("the wider range answered for the decoy")
	}
	if got := decoy.Packets(t); len(got) != 1 || got[0].TCPFlags != 0x02 || got[0].Length != 60 {
		t.Errorf("the decoy captured %v, want one SYN", got)
	}
}

func TestReplug(t *testing.T) {
	lab.NeedRoot(t)
	l := lab.New(t)
	h := l.Host(t, "tun0", "10.0.5.0/24")
	h.Echo(t, ":7")
	outside := l.Host(t, "outside")
	outside.DefaultRoute(t)
	seen, strays, old := h.Capture(t), outside.Capture(t), h.Router4

	h.Unplug(t)
	if _, err := dial(t, l, "udp", "10.0.5.1:7").Write([]byte("x")); err != nil {
		t.Fatal(err)
	}
	if got := strays.Packets(t); len(got) != 1 {
		t.Errorf("the default route carried %v, want one packet", got)
	}

	h.Plug(t, 1280)
	conn := dial(t, l, "tcp", "10.0.5.1:7")
	if _, err := conn.Write(make([]byte, 10000)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(conn, make([]byte, 10000)); err != nil {
		t.Fatal(err)
	}
	largest := slices.MaxFunc(seen.Packets(t), func(a, b lab.Packet) int { return a.Length - b.Length })
	if largest.Length != 1280 || largest.Src != h.Router4 || h.Router4 == old {
		t.Errorf("largest packet %v; want 1280 bytes, from an address other than %s", largest, old)
	}
}

func TestServices(t *testing.T) {
	lab.NeedRoot(t)
	l := lab.New(t)
	h := l.Host(t, "web", "203.0.113.0/24", "2001:db8::/64")
	h.HTTP(t, ":80", nil)
	h.HTTPS(t, ":443", nil, "203.0.113.1")
	h.WeakTLS(t, "203.0.113.1:8443", "203.0.113.1")
	h.SSH(t, ":22")
	h.Source(t, ":19")
	names := h.DNS(t, ":53", "www.example.com. CNAME app.example.com.", "app.example.com. A 203.0.113.7")

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(l.CA())
	client := &http.Client{Transport: &http.Transport{DialContext: l.Dial, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer client.CloseIdleConnections()
	for _, url := range []string{"http://[2001:db8::1]/", "https://203.0.113.1/"} {
		response, err := client.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if !strings.Contains(string(body), "<title>web") {
			t.Errorf("%s: %q", url, body)
		}
	}

	weak := tls.Client(dial(t, l, "tcp", "203.0.113.1:8443"), &tls.Config{
		RootCAs: roots, ServerName: "203.0.113.1", MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10,
		CipherSuites: []uint16{tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA},
	})
	if err := weak.Handshake(); err != nil {
		t.Errorf("TLS 1.0 with 3DES: %v", err)
	}

	for address, want := range map[string]string{"203.0.113.1:22": "SSH-2.0-", "203.0.113.1:19": "\x00\x00"} {
		got := make([]byte, len(want))
		if _, err := io.ReadFull(dial(t, l, "tcp", address), got); err != nil || string(got) != want {
			t.Errorf("%s sent %q, %v", address, got, err)
		}
	}

	for _, c := range []struct {
		network, server, name string
		answers, rcode        int
	}{
		{"udp", "203.0.113.53:53", "WWW.example.com.", 2, dns.RcodeSuccess},
		{"udp", "[2001:db8::53]:53", "app.example.com.", 1, dns.RcodeSuccess},
		{"tcp", "203.0.113.53:53", "other.example.com.", 0, dns.RcodeNameError},
	} {
		asker := dns.Client{Timeout: 30 * time.Second}
		reply, _, err := asker.ExchangeWithConn(new(dns.Msg).SetQuestion(c.name, dns.TypeA), &dns.Conn{Conn: dial(t, l, c.network, c.server)})
		if err != nil || len(reply.Answer) != c.answers || reply.Rcode != c.rcode {
			t.Errorf("%+v: got %v, %v", c, reply, err)
		}
	}
	if got := names.Queries(); len(got) != 3 || got[0] != (lab.Query{Name: "www.example.com", Type: "A"}) {
		t.Errorf("recorded %v", got)
	}
}
