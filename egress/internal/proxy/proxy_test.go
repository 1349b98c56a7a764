package proxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/egress/internal/exchange"
	"engage/scope"
)

func TestWhatIsSent(t *testing.T) {
	r := newRig(t, nil)
	const shop, api, tools = "shop.example.com", "api.example.com", "packages.example.org"
	fetch := "0032want " + strings.Repeat("a", 40) + "\n00000009done\n"
	post := func(body string) string {
		return fmt.Sprintf("POST /r/git-upload-pack HTTP/1.1|Host: %s|Content-Length: %d", tools, len(body))
	}
	for _, c := range []struct{ serverName, head, body, code string }{
		{shop, "DELETE /a HTTP/1.1|Host: SHOP.example.com.:443", "", "target"},
		{"", "GET //prod.example.com/a;b?c=%zz HTTP/1.1|Host: " + shop, "", "target"},
		{shop, "GET / HTTP/1.1|Host: prod.example.com", "", "host_mismatch"},
		{shop, "GET / HTTP/1.1|Host: " + api, "", "host_mismatch"},
		{shop, "GET https://prod.example.com/ HTTP/1.1|Host: " + shop, "", "host_mismatch"},
		{shop, "GET / HTTP/1.1|Host: " + shop + ":8443", "", "host_mismatch"},
		{"", "GET / HTTP/1.0", "", "host_mismatch"},
		{"prod.example.com", "GET / HTTP/1.1|Host: prod.example.com", "", "not_in_scope"},
		{"", "CONNECT " + shop + ":80 HTTP/1.1|Host: " + shop, "", "protocol"},
		{"untrusted.example.com", "GET / HTTP/1.1|Host: untrusted.example.com", "", "certificate"},

		{api, "GET /v2/users HTTP/1.1|Host: " + api, "", "target"},
		{api, "DELETE /v2/users HTTP/1.1|Host: " + api, "", "method"},
		{api, "POST /v2/users HTTP/1.1|Host: " + api + "|X-HTTP-Method-Override: DELETE", "", "method"},
		{api, "GET /v1/users HTTP/1.1|Host: " + api, "", "path"},
		{api, "GET /v2/%2e%2e/v1 HTTP/1.1|Host: " + api, "", "path"},
		{api, "GET /v2/ HTTP/1.1|Host: " + api + "|X-Original-URL: /v1", "", "path"},
		{"", "GET / HTTP/1.1|Host: slow.example.com", "", "target"},
		{"", "GET / HTTP/1.1|Host: slow.example.com", "", "requests_per_second"},

		{tools, "GET /simple/ HTTP/1.1|Host: " + tools, "", "tool_source"},
		{tools, "GET /simple/ HTTP/1.1|Host: " + tools + "|Content-Length: 4", "loot", "upload"},
		{tools, "GET /simple/ HTTP/1.1|Host: " + tools + "|X-Note: " + strings.Repeat("x", 9000), "", "upload"},
		{tools, "PUT /file HTTP/1.1|Host: " + tools, "", "method"},
		{tools, "GET /r/info/refs?service=git-receive-pack HTTP/1.1|Host: " + tools, "", "upload"},
		{tools, "GET / HTTP/1.1|Host: " + tools + "|Connection: upgrade|Upgrade: websocket", "", "protocol"},
		{tools, post(fetch), fetch, "tool_source"},
		{tools, post(zipped(fetch)) + "|Content-Encoding: gzip", zipped(fetch), "tool_source"},
		{tools, post(fetch + "0008loot"), fetch + "0008loot", "upload"},
		{tools, post(strings.Repeat(fetch, 20000)), strings.Repeat(fetch, 20000), "body"},
	} {
		o := r.send(c.serverName, c.head, []byte(c.body)...)
		sent := c.code == "target" || c.code == "tool_source"
		switch {
		case o.record.Code != c.code || (o.arrived != nil) != sent || (o.record.Verdict == exchange.Allowed) != sent || o.record.Status != o.StatusCode:
			t.Errorf("%.100s: want %s, got %s %q and %+v", c.head, c.code, o.Status, o.body, o.record)
		case sent && (o.body != "hello" || o.arrived.RequestURI != strings.Fields(c.head)[1] || o.arrived.Host != o.record.Name || o.arrived.UserAgent() != ""):
			t.Errorf("%.100s: arrived as %+v", c.head, o.arrived)
		case !sent && (o.Header.Get("Engage-Refused") != c.code || !strings.Contains(o.body, o.record.Reason)):
			t.Errorf("%.100s: the guest was told %v %q", c.head, o.Header, o.body)
		}
	}
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	io.WriteString(w, text)
	w.Close()
	return b.String()
}

func TestWhatIsNotHTTP(t *testing.T) {
	r := newRig(t, nil)
	conn := r.connect("")
	io.WriteString(conn, "SSH-2.0-OpenSSH_9.2\r\n")
	io.Copy(io.Discard, conn)
	r.Close()
	if len(r.arrived) > 0 || len(r.records) != 1 || r.records[0].Code != "protocol" {
		t.Errorf("%d requests arrived, and the record is %+v", len(r.arrived), r.records)
	}
}

func TestBrokering(t *testing.T) {
	const shop = "shop.example.com"
	secret := Secret{Key: "TOKEN", Placeholder: placeholder, Value: token, Header: "Authorization", Hosts: []string{shop}, Expires: time.Now().Add(time.Hour)}
	r := newRig(t, func(t *Terms) { t.Brokered = func() []Secret { return []Secret{secret} } })
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Echo", req.Header.Get("Authorization"))
		w.Header().Set("Content-Encoding", req.URL.Query().Get("encoding"))
		if text := fmt.Sprint(req.Header); req.URL.Query().Get("encoding") == "gzip" {
			io.WriteString(w, zipped(text))
		} else {
			io.WriteString(w, text)
		}
	})
	ask := func(serverName, host, path, authorization string) outcome {
		return r.send(serverName, "GET "+path+" HTTP/1.1|Host: "+host+"|Range: bytes=0-3|X-Other: "+placeholder+"|Authorization: "+authorization)
	}
	for _, path := range []string{"/", "/?encoding=gzip"} {
		o := ask(shop, shop, path, "Bearer "+placeholder)
		if h := o.arrived.Header; h.Get("Authorization") != "Bearer "+token || h.Get("X-Other") != placeholder || h.Get("Range") != "" {
			t.Errorf("the server got %v", h)
		}
		if seen := fmt.Sprint(o.Header, o.body); strings.Contains(seen, token) || strings.Count(seen, "Bearer ****") != 2 || !slices.Equal(o.record.Secrets, []string{"TOKEN"}) {
			t.Errorf("the guest got %s, and the record is %+v", seen, o.record)
		}
	}
	if o := ask(shop, shop, "/?encoding=br", "Bearer "+placeholder); o.StatusCode != http.StatusBadGateway || strings.Contains(o.body, token) {
		t.Errorf("an answer that cannot be searched came as %s %q", o.Status, o.body)
	}
	if _, password, _ := ask(shop, shop, "/", "Basic "+base64.StdEncoding.EncodeToString([]byte("me:"+placeholder))).arrived.BasicAuth(); password != token {
		t.Errorf("the password arrived as %q", password)
	}
	if o := ask("api.example.com", "api.example.com", "/v2/", placeholder); o.arrived.Header.Get("Authorization") != placeholder {
		t.Errorf("another host got %v", o.arrived.Header)
	}

	refused := func(serverName, why string) {
		t.Helper()
		if o := ask(serverName, shop, "/", placeholder); o.arrived != nil || !strings.Contains(o.body, why) {
			t.Errorf("want %q, got %q", why, o.body)
		}
	}
	refused("", "only in TLS")
	secret.Expires = time.Now()
	refused(shop, "has expired")
	secret.Value = ""
	refused(shop, "not given the secret TOKEN")
}

func TestRecordAndReplay(t *testing.T) {
	const shop = "shop.example.com"
	var exchanges [][]byte
	live := newRig(t, func(t *Terms) {
		t.Record = func(entry []byte) error { exchanges = append(exchanges, entry); return nil }
	})
	count := 0
	live.serve(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/large" {
			w.Write(make([]byte, maxRecordedBody+1))
			return
		}
		count++
		w.Header().Set("Set-Cookie", token)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, count, " ", token)
	})
	post := "POST /a?b HTTP/1.1|Host: " + shop + "|Content-Length: 1"
	live.send(shop, post, 'x')
	live.send(shop, post, 'x')
	live.send(shop, post, 'y')
	live.send(shop, "GET /large HTTP/1.1|Host: "+shop)

	recording, err := ReadRecording(exchanges)
	must(t, err)
	r := newRig(t, func(t *Terms) { t.Replay = recording })
	for i, want := range []string{"y3", "x1", "x2", "x2"} {
		o := r.send(shop, post+"|X-Try: "+fmt.Sprint(i), want[0])
		if o.arrived != nil || o.StatusCode != http.StatusCreated || o.body != want[1:]+" ************" || o.Header.Get("Set-Cookie") != "************" || !o.record.Replayed {
			t.Errorf("want %s, got %s %v %q", want, o.Status, o.Header, o.body)
		}
	}
	for _, head := range []string{post, "GET /large HTTP/1.1|Host: " + shop + "|Content-Length: 1", "PUT" + post[4:]} {
		if o := r.send(shop, head, 'z'); o.arrived != nil || o.record.Code != "not_recorded" {
			t.Errorf("%s: got %s %q", head, o.Status, o.body)
		}
	}
	if o := r.send(shop, "GET /large HTTP/1.1|Host: "+shop); !strings.Contains(o.body, "too large") {
		t.Errorf("got %s %.100q", o.Status, o.body)
	}
	if _, err := ReadRecording([][]byte{[]byte(`{"version": 2, "body": {}}`)}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer recording: %v", err)
	}
}

func TestWebSocketEndsWithItsEntry(t *testing.T) {
	r := newRig(t, nil)
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		conn, in, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		io.Copy(conn, in)
	})
	if o := r.send("", "GET / HTTP/1.1|Host: shop.example.com|Connection: upgrade|Upgrade: h2c"); o.StatusCode != http.StatusBadGateway || o.arrived.Header.Get("Upgrade") != "" {
		t.Errorf("another upgrade got %s", o.Status)
	}
	conn := r.connect("shop.example.com")
	io.WriteString(conn, "GET / HTTP/1.1\r\nHost: shop.example.com\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nframe\n")
	in := bufio.NewReader(conn)
	resp, err := http.ReadResponse(in, nil)
	must(t, err)
	if line, err := in.ReadString('\n'); resp.StatusCode != http.StatusSwitchingProtocols || line != "frame\n" {
		t.Fatalf("got %s, and then %q, %v", resp.Status, line, err)
	}
	r.terms.Scope, err = scope.Parse([]byte(testScope + "exclude: [shop.example.com]"))
	must(t, err)
	r.Set(r.terms)
	began := time.Now()
	if _, err := in.ReadByte(); err == nil || time.Since(began) > 30*time.Second {
		t.Errorf("the socket outlasted its entry: %v", err)
	}
}

func TestNoSecondHoldsMoreThanTheRate(t *testing.T) {
	var (
		m        Meters
		admitted []time.Time
	)
	start := time.Now()
	for step := range 1000 {
		if now := start.Add(time.Duration(step) * 10 * time.Millisecond); m.admit("api", 5, now) == 0 {
			admitted = append(admitted, now)
		}
	}
	for i := 5; i < len(admitted); i++ {
		if admitted[i].Sub(admitted[i-5]) < time.Second {
			t.Fatalf("requests %d to %d came within a second", i-5, i)
		}
	}
	if len(admitted) != 50 {
		t.Errorf("%d were admitted in ten seconds", len(admitted))
	}
}
