//go:build linux

package egress_test

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"engage/egress"
	"engage/egress/internal/leaf"
	"engage/test/lab"
)

const (
	web4, web6 = "203.0.113.7", "2001:db8:5::7"
	webScope   = "targets: [203.0.113.7, \"2001:db8:5::7\"]\n"
	withHeader = webScope + `header: "X-Test: SOW-1"`
)

// site answers with the header that it got, and /N with that many bytes.
var site = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	var size int
	_, _ = fmt.Sscanf(r.URL.Path, "/%d", &size) // any other path has no body
	w.Header().Set("Got", r.Header.Get("X-Test"))
	io.WriteString(w, strings.Repeat("a", size))
})

// get returns the header that the site got.
func (v *vm) get(url string, config *tls.Config) (string, error) {
	transport := &http.Transport{DialContext: v.os().Dial, TLSClientConfig: config, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	resp, err := (&http.Client{Transport: transport, Timeout: time.Minute}).Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.Header.Get("Got"), err
}

// requests waits for so many, and returns them in short.
func (v *vm) requests(count int) (lines []string) {
	eventually(v.t, "the requests are on record", func() bool { return len(v.whole().Requests) >= count })
	for _, r := range v.all().Requests {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(r.Via, r.Name, r.Port, r.Method, r.Path, r.Status, r.Size, r.Code, r.Line, r.Identified)), " "))
	}
	slices.Sort(lines)
	return lines
}

// readingTLS returns a revision that does, and the roots that a guest then needs.
func readingTLS(t *testing.T, l *lab.Lab) (egress.Revision, *x509.CertPool) {
	own, err := new(leaf.Cache).Issue(nil, "ca")
	must(t, err)
	template := own.Leaf
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	template.Subject.CommonName = "CA"
	key := own.PrivateKey.(crypto.Signer)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	own.Leaf, err = x509.ParseCertificate(der)
	must(t, err)
	guests, sites := x509.NewCertPool(), x509.NewCertPool()
	guests.AddCert(own.Leaf)
	sites.AppendCertsFromPEM(l.CA())
	rev := revision(t, 1, withHeader)
	rev.ReadTLS, rev.Proxy = true, &egress.Proxy{ProxySettings: egress.ProxySettings{Authority: own, Roots: sites, Share: 1, Conceal: noSecrets{}, Redact: noSecrets{}}}
	return rev, guests
}

func TestRequestsAreRecorded(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", web4, web6)
	target.HTTP(t, ":80", site)
	target.HTTPS(t, ":443", site, "shop.example.com")
	target.Echo(t, ":7")
	decoy := r.Host(t, "decoy", "203.0.113.8")
	decoy.HTTP(t, ":80", site)
	atTarget, atDecoy := target.Capture(t), decoy.Capture(t)
	reading, roots := readingTLS(t, r.Lab)
	careless := &tls.Config{ServerName: "shop.example.com", InsecureSkipVerify: true}

	for _, c := range []struct {
		name         string
		revision     egress.Revision
		plain, inTLS string
		want         []string
	}{
		{"in passing", revision(t, 1, webScope), "", "", []string{
			"wire 2001:db8:5::7 80 GET /5?a=b 200 5 target 3 false", "wire 203.0.113.7 80 GET /300000 200 300000 target 3 false", "wire shop.example.com 443 0 0 not_read 3 false"}},
		{"with a header", revision(t, 1, withHeader), "SOW-1", "", []string{
			"relay 2001:db8:5::7 80 GET /5?a=b 200 5 target 3 true", "relay 203.0.113.7 80 GET /300000 200 300000 target 3 true", "relay shop.example.com 443 0 0 not_read 3 false"}},
		{"inside TLS", reading, "SOW-1", "SOW-1", []string{
			"relay 2001:db8:5::7 80 GET /5?a=b 200 5 target 3 true", "relay 203.0.113.7 443 GET /200000 200 200000 target 3 true", "relay 203.0.113.7 80 GET /300000 200 300000 target 3 true"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			atTarget.Take(t)
			v := r.start(c.revision)
			for url, want := range map[string]string{"http://" + web4 + "/300000": c.plain, "http://[" + web6 + "]/5?a=b": c.plain, "https://" + web4 + "/200000": c.inTLS} {
				if got, err := v.get(url, careless); err != nil || got != want {
					t.Errorf("%s: the target got the header %q, want %q; %v", url, got, want, err)
				}
			}
			must(t, echo(v.reach(web4+":7"), 1<<20))
			if _, err := v.dial("tcp", "203.0.113.8:80", 200*time.Millisecond); err == nil {
				t.Error("a host outside the scope was reached")
			}
			if got := v.requests(3); !slices.Equal(got, c.want) {
				t.Errorf("the record is\n%s", strings.Join(got, "\n"))
			}

			must(t, v.Close())
			var recorded, captured uint64
			for _, f := range v.all().Flows {
				if f.Verdict == egress.Allowed {
					recorded += f.Sent.Packets
					if (f.Origin == egress.FromRelay) != (c.plain != "") || f.Line != 3 {
						t.Errorf("a flow is on record as %+v", f)
					}
				}
			}
			eventually(t, "the capture has as many packets as the record", func() bool {
				for _, p := range atTarget.Take(t) {
					if p.TCPFlags != 0 && (p.Dst == netip.MustParseAddr(web4) || p.Dst == netip.MustParseAddr(web6)) {
						captured++
					}
				}
				return captured == recorded
			})
			nothing(t, "the decoy", atDecoy)
		})
	}

	t.Run("a certificate is trusted only if the target's is", func(t *testing.T) {
		v := r.start(reading)
		for name, trusted := range map[string]bool{"shop.example.com": true, "other.example.com": false} {
			if _, err := v.get("https://"+web4, &tls.Config{ServerName: name, RootCAs: roots}); (err == nil) != trusted {
				t.Errorf("%s: %v", name, err)
			}
		}
		must(t, v.Close())
	})

	t.Run("an amendment ends a relayed connection", func(t *testing.T) {
		v := r.start(revision(t, 1, withHeader))
		conn := v.reach(web4 + ":7")
		must(t, v.Apply(revision(t, 2, "targets: [203.0.113.99]")))
		atTarget.Take(t)
		io.WriteString(conn, "more")
		v.flowAppears(egress.Blocked)
		nothing(t, "the target", atTarget)
	})
}

func (v *vm) flowAppears(verdict egress.Verdict) {
	eventually(v.t, "such a flow is on record", func() bool {
		return slices.ContainsFunc(v.whole().Flows, func(f egress.Flow) bool { return f.Verdict == verdict })
	})
}

// The baseline is the lab's router, which has no guard before it.
func TestScannersSeeWhatTheyWouldWithout(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", web4)
	target.HTTP(t, ":80", site)
	target.WeakTLS(t, ":443", web4)
	target.SSH(t, ":22")
	target.Echo(t, ":7")
	target.Run(t, "nft", "add table inet t; add chain inet t c { type filter hook input priority 0; }; add rule inet t c tcp dport 8080 drop")

	const malformed = "GET /a b%zz\x00 HTTP/9\nHost : x\r\n\r\n\xff"
	states := regexp.MustCompile(`Ports: .*`)
	scan := func(from *lab.Namespace) (seen [4]string) {
		var all sync.WaitGroup
		for i, args := range [][]string{{"-sS", "-p22,80,81,443,8080"}, {"-sT", "-p22,80,81,443,8080"}, {"-sV", "--version-intensity=0", "-p22,80"}} {
			all.Go(func() {
				seen[i] = states.FindString(from.Run(t, "nmap", append(args, "-n", "-Pn", "--min-rtt-timeout=1s", "--max-retries=1", "-oG", "-", web4)...))
			})
		}
		seen[3] = from.Run(t, "sslscan", "--no-colour", "--timeout=30", web4)
		conn, err := from.Dial(t.Context(), "tcp", web4+":7")
		must(t, err)
		defer conn.Close()
		io.WriteString(conn, malformed)
		must(t, conn.(*net.TCPConn).CloseWrite())
		if got, err := io.ReadAll(conn); string(got) != malformed {
			t.Errorf("a malformed request arrived as %q, %v", got, err)
		}
		all.Wait()
		return seen
	}
	places := []*lab.Namespace{r.Namespace, r.start(revision(t, 1, webScope)).os(), r.start(revision(t, 1, withHeader)).os()}
	var (
		seen [3][4]string
		all  sync.WaitGroup
	)
	for i, from := range places {
		all.Go(func() { seen[i] = scan(from) })
	}
	all.Wait()
	for i, want := range []string{"81/closed", "8080/filtered", "22/open/tcp//ssh", "Accepted  TLSv1.0"} {
		if !strings.Contains(seen[0][i], want) || seen[1][i] != seen[0][i] || seen[2][i] != seen[0][i] {
			t.Errorf("want %q, and the same thrice:\nwithout a guard: %s\nread in passing: %s\nrelayed: %s", want, seen[0][i], seen[1][i], seen[2][i])
		}
	}
}
