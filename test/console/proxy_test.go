//go:build linux

package console_test

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"engage/test/rig"
	"engage/web/client"
)

// front is the machine's address, where the manual has engage.example.com.
const front = "192.0.2.10"

// manual returns what docs/console.md shows for a server behind nginx.
func (m *team) manual() (flags []string, site string) {
	page, err := os.ReadFile(filepath.Join(rig.Root(m.t), "docs/console.md"))
	if err != nil {
		m.t.Fatal(err)
	}
	here := strings.NewReplacer("engage.example.com", front, "/etc/engage/tls", m.dir).Replace(string(page))
	shown := regexp.MustCompile("(?s)```sh\nengage server ([^\n]*)\n```\n\n```nginx\n(.*?)```").FindStringSubmatch(here)
	if shown == nil {
		m.t.Fatal("the manual shows no server behind nginx")
	}
	return strings.Fields(shown[1]), shown[2]
}

// startNginx serves the manual's site, and on port 8443 one that sets no header at
// all. It returns the option with which a browser trusts the certificate.
func (m *team) startNginx(site string) chromedp.ExecAllocatorOption {
	certificate, key := filepath.Join(m.dir, "cert.pem"), filepath.Join(m.dir, "key.pem")
	m.machine.Run(m.t, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=front", "-addext", "subjectAltName=IP:"+front, "-out", certificate, "-keyout", key)
	pair, err := tls.LoadX509KeyPair(certificate, key)
	if err != nil {
		m.t.Fatal(err)
	}
	m.trusted = x509.NewCertPool()
	m.trusted.AddCert(pair.Leaf)

	nginx := exec.Command("nginx", "-e", "stderr", "-c", m.stack.File(m.t, "nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid %[1]s/pid; events {}
		http {
			access_log off;
			client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
			server { listen 8443 ssl; ssl_certificate %[2]s; ssl_certificate_key %[3]s; location / { proxy_pass http://127.0.0.1:7070; } }
			%[4]s
		}`, m.dir, certificate, key, site)))
	nginx.Stderr = m.t.Output()
	m.stack.Start(m.t, nginx)
	digest := sha256.Sum256(pair.Leaf.RawSubjectPublicKeyInfo)
	return chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(digest[:]))
}

// serve starts the server, and aims the command line at it through nginx.
func (m *team) serve(url string, flags ...string) *rig.Process {
	server := m.stack.Start(m.t, m.stack.Command(append([]string{"server", "--postgres", m.db.URL()}, flags...)...))
	rig.Eventually(m.t, "the server", func() bool {
		if server.Ended() {
			m.t.Fatal(server.Wait(m.t))
		}
		conn, err := m.machine.Dial(m.t.Context(), "tcp", "127.0.0.1:7070")
		if err != nil {
			return false
		}
		defer conn.Close()
		fmt.Fprint(conn, "GET /readyz HTTP/1.0\r\n\r\n")
		answer, _ := io.ReadAll(conn)
		return strings.Contains(string(answer), "200 OK")
	})
	token, err := os.ReadFile(filepath.Join(m.stack.Home, "server/owner-token"))
	m.check(err)
	m.base, m.stack.Env = url, []string{"ENGAGE_SERVER=" + url, "ENGAGE_TOKEN=" + string(token), "SSL_CERT_FILE=" + filepath.Join(m.dir, "cert.pem")}
	transport := &http.Transport{DialContext: m.machine.Dial, TLSClientConfig: &tls.Config{RootCAs: m.trusted}}
	m.api, err = client.New(client.Config{URL: url, Token: strings.TrimSpace(string(token)), HTTP: &http.Client{Transport: transport}})
	m.check(err)
	return server
}

// followLink signs in as the owner, and checks the cookie as the browser has stored it.
func (m *team) followLink() {
	m.visit(m.stack.Must(m.t, "console"))
	m.see(".empty", "No engagements yet")
	jar, err := chromedp.Call(m.ctx, network.GetCookies, network.GetCookiesParams{})
	m.check(err)
	if len(jar.Cookies) != 1 {
		m.t.Fatalf("the browser has %d cookies", len(jar.Cookies))
	}
	if c := jar.Cookies[0]; c.Name != "__Host-engage_session" || !c.Secure || !c.HTTPOnly || c.SameSite != "Lax" {
		m.t.Errorf("behind %s the cookie is %s: Secure %t, HttpOnly %t, SameSite %s", m.base, c.Name, c.Secure, c.HTTPOnly, c.SameSite)
	}
	m.click("aside a", "owner")
	m.see("#sessions", "this one")
}

// bareProxy has neither nginx nor a flag tell the server of the TLS in front of it.
func (m *team) bareProxy() {
	server := m.serve("https://" + front + ":8443")
	m.followLink()
	m.see("#sessions", "127.0.0.1")
	m.click("button", "Sign out")
	m.see("h1", "Sign in")
	server.Interrupt(m.t)
	server.Wait(m.t)
}

// passThrough sends what nginx's defaults would refuse or hold back.
func (m *team) passThrough() {
	m.visit(m.home + "/vms")
	m.click("td a", "Terminal")
	m.upload("#put [name=file]", m.stack.File(m.t, "large", strings.Repeat("x", 2<<20)))
	m.click("#put button", "Upload")
	m.see("#notices", "Put 1 file")

	m.startRun(m.vm, "wc -c /engage/large; while :; do : </dev/tcp/"+rig.SSH+"/22; sleep 0.5; done")
	m.see("#output", "2097152")
	m.see("#state", "running")

	conn, err := m.api.Dial(m.t.Context(), m.vm, rig.SSH+":22")
	m.check(err)
	defer conn.Close()
	if greeting, err := io.ReadAll(io.LimitReader(conn, 4)); string(greeting) != "SSH-" {
		m.t.Errorf("a connection through the VM gave %q and %v", greeting, err)
	}
}
