package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"engage/scope"
)

// http2 is a client in the guest that speaks nothing else.
func (r *rig) http2() *http.Client {
	transport := &http.Transport{
		Protocols:       protocols((*http.Protocols).SetHTTP2, (*http.Protocols).SetUnencryptedHTTP2),
		TLSClientConfig: &tls.Config{RootCAs: r.trusted},
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			if name, secure := strings.CutSuffix(address, ":443"); secure {
				return r.connect(name).(*tls.Conn).NetConn(), nil
			}
			return r.connect(""), nil
		},
	}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// As gRPC uses it: both ways at once, and with trailers.
func TestHTTP2(t *testing.T) {
	r := newRig(t, nil)
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		for lines := bufio.NewScanner(req.Body); lines.Scan(); {
			fmt.Fprintln(flusher{w}, req.Proto, req.Header.Get("Te"), lines.Text())
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	})
	client := r.http2()
	for i, scheme := range []string{"https", "http"} {
		body, more := io.Pipe()
		req, _ := http.NewRequest(http.MethodPost, scheme+"://api.example.com/v2/chat", body)
		req.Header.Set("Te", "trailers")
		go io.WriteString(more, "one\n")
		resp, err := client.Do(req)
		must(t, err)
		in := bufio.NewReader(resp.Body)
		first, _ := in.ReadString('\n')
		io.WriteString(more, "two\n")
		more.Close()
		rest, err := io.ReadAll(in)
		resp.Body.Close()
		if got := first + string(rest); err != nil || got != "HTTP/2.0 trailers one\nHTTP/2.0 trailers two\n" || resp.Trailer.Get("Grpc-Status") != "0" {
			t.Errorf("%s: got %q, %v and the trailers %v", scheme, got, err, resp.Trailer)
		}
		r.mu.Lock()
		if record := r.records[i]; record.Size != 44 || record.Unfinished || !strings.HasSuffix(record.Sent, "\r\n\r\none\ntwo\n") || !strings.HasPrefix(record.Answer, "HTTP/2.0 200 OK") {
			t.Errorf("%s: the record is %+v", scheme, record)
		}
		r.mu.Unlock()
	}

	// Each stream of a connection is judged.
	for host, code := range map[string]string{"api.example.com": "path", "shop.example.com": "host_mismatch"} {
		req, _ := http.NewRequest(http.MethodGet, "https://api.example.com/v1/", nil)
		req.Host = host
		resp, err := client.Do(req)
		must(t, err)
		resp.Body.Close()
		if resp.Header.Get("Engage-Refused") != code {
			t.Errorf("%s: got %s %v, want %s", host, resp.Status, resp.Header, code)
		}
	}
	if r.Close(); len(r.arrived) != 2 || len(r.records) != 4 {
		t.Errorf("%d requests arrived, and the record is %+v", len(r.arrived), r.records)
	}
}

func brokeredFor(host string) func(*Terms) {
	secret := Secret{Key: "TOKEN", Placeholder: placeholder, Value: token, Header: "Authorization", Hosts: []string{host}, Expires: time.Now().Add(time.Hour)}
	return func(t *Terms) { t.Brokered = func() []Secret { return []Secret{secret} } }
}

func TestWebSocketWithASecret(t *testing.T) {
	const model = "model.example.net"
	r := newRig(t, brokeredFor(model))
	long := strings.Repeat("x", 70000)
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		key := req.Header.Get("Authorization") + req.Header.Get("Sec-Websocket-Extensions")
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		// The key in two frames with a ping between them, and a long message.
		io.WriteString(conn, "\x01\x05"+key[:5]+"\x89\x00\x80\x07"+key[5:]+"\x82\x7f\x00\x00\x00\x00\x00\x01\x11\x70"+long)
	})
	conn := r.connect(model)
	io.WriteString(conn, "GET / HTTP/1.1\r\nHost: "+model+"\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\nAuthorization: "+placeholder+"\r\n\r\n")
	in := bufio.NewReader(conn)
	resp, err := http.ReadResponse(in, nil)
	must(t, err)
	resp.Body.Close()
	if frames, _ := io.ReadAll(in); string(frames) != "\x89\x00\x81\x0c************\x82\x7f\x00\x00\x00\x00\x00\x01\x11\x70"+long {
		t.Errorf("got %s and %.60q", resp.Status, frames)
	}
}

func TestServices(t *testing.T) {
	const model = "model.example.net"
	r := newRig(t, brokeredFor(model))
	post := "POST /v1/messages HTTP/1.1|Host: " + model + "|Content-Length: 6|Authorization: "
	o := r.send(model, post+placeholder, []byte("prompt")...)
	if q := o.record; o.body != "hello" || o.arrived.Header.Get("Authorization") != token || !q.Service || q.Code != "service" || q.Size != 5 || q.Sent+q.Answer != "" {
		t.Errorf("got %q, and the record is %+v", o.body, q)
	}
	if o := r.send(model, post+"another-key", []byte("prompt")...); o.arrived != nil || o.record.Code != "secret" {
		t.Errorf("with a key of the guest's own: %+v", o.record)
	}
	r.terms.Meters.Allow(1, 1<<30, 0)
	if o := r.send(model, post+placeholder, []byte("prompt")...); o.arrived != nil || o.record.Code != "service_traffic" {
		t.Errorf("beyond the cap: %+v", o.record)
	}
	if o := r.send("", "GET / HTTP/1.1|Host: packages.example.org"); o.arrived == nil {
		t.Errorf("a tool source has a cap of its own, and got %+v", o.record)
	}
}

func TestTheScopesHeaderGoesOnlyToTargets(t *testing.T) {
	r := newRig(t, func(terms *Terms) {
		var err error
		terms.Scope, err = scope.Parse([]byte(testScope + `header: "x-test: SOW-114"`))
		must(t, err)
	})
	for rest, want := range map[string]int{"shop.example.com": 1, "shop.example.com|X-Test: SOW-114": 1, "model.example.net": 0, "packages.example.org|X-Test: SOW-114": 0} {
		if o := r.send("", "GET / HTTP/1.1|Host: "+rest); len(o.arrived.Header["X-Test"]) != want || o.record.Identified != (want > 0) {
			t.Errorf("%s: the server got %v, and the record is %+v", rest, o.arrived.Header, o.record)
		}
	}
}
