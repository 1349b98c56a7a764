package exchange

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/scope"
)

var near, far = netip.MustParseAddrPort("250.0.16.2:40000"), netip.MustParseAddrPort("203.0.113.7:80")

type hide struct{}

func (hide) Text(s string) string         { return strings.ReplaceAll(s, "s3cret", "******") }
func (hide) Reader(r io.Reader) io.Reader { return r }

func listen(h scope.Header, records *[]Request) *Listener {
	return &Listener{
		Header: func() scope.Header { return h }, Redact: func() Redactor { return hide{} },
		Report: func(r Request) { *records = append(*records, r) },
	}
}

// crlf reads | as the end of a line.
func crlf(s string) []byte { return []byte(strings.ReplaceAll(s, "|", "\r\n")) }

func brief(records []Request) string {
	var lines []string
	for _, r := range records {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(r.Name, r.Method, r.Path, r.Status, r.Size, r.Code, map[bool]string{true: "unfinished"}[r.Unfinished])), " "))
	}
	return strings.Join(lines, "; ")
}

const get, ok = "GET /a HTTP/1.1|Host: Shop.example.com:80||", "HTTP/1.1 200 OK|Content-Length: 2||hi"

var dialogues = []struct {
	name string
	// turns are the guest's and the target's, in turn.
	turns []string
	want  string
}{
	{"kept alive", []string{get, ok, "HEAD /b?c HTTP/1.1||", "HTTP/1.1 404 No|Content-Length: 9||", get, "HTTP/1.1 304 Same||"},
		"shop.example.com GET /a 200 2; 203.0.113.7 HEAD /b?c 404 0; shop.example.com GET /a 304 0"},
	{"pipelined", []string{get + get, ok + ok}, "shop.example.com GET /a 200 2; shop.example.com GET /a 200 2"},
	{"chunks", []string{"POST / HTTP/1.1|Transfer-Encoding: chunked||12|GET /no HTTP/1.1||0||" + get, "HTTP/1.1 201 Made|Transfer-Encoding: chunked||3;x|abc|A|0123456789|0|T: v||" + ok},
		"203.0.113.7 POST / 201 13; shop.example.com GET /a 200 2"},
	{"continue", []string{"PUT / HTTP/1.1|Content-Length: 3|Expect: 100-continue||", "HTTP/1.1 100 Go||", "abc", ok}, "203.0.113.7 PUT / 200 2"},
	{"until the close", []string{"GET / HTTP/1.0\n\n", "HTTP/1.0 200 OK\n\nhello"}, "203.0.113.7 GET / 200 5"},
	{"cut off", []string{get, "HTTP/1.1 200 OK|Content-Length: 9||hi"}, "shop.example.com GET /a 200 2 unfinished"},
	{"no answer", []string{get}, "shop.example.com GET /a 0 0 no_answer"},
	{"a space and a secret", []string{"GET /a b?k=s3cret HTTP/1.1||", ok}, "203.0.113.7 GET /a b?k=****** 200 2"},
	{"a long path", []string{"GET /" + strings.Repeat("a", 20000) + " HTTP/1.1||", ok}, "203.0.113.7 GET /" + strings.Repeat("a", 511) + " 200 2"},
	{"malformed, and answered", []string{"HELP me|", "HTTP/1.1 400 Bad||"}, "203.0.113.7 HELP me 400 0"},
	{"two lengths", []string{"POST / HTTP/1.1|Content-Length: 3|Transfer-Encoding: chunked||0||", ok}, "203.0.113.7 0 0 not_read; 203.0.113.7 POST / 200 2"},
	{"a WebSocket", []string{get, "HTTP/1.1 101 Switch||frames|", get}, "shop.example.com GET /a 101 0"},
	{"redis", []string{"PING|", "+PONG|", get}, ""},
	{"smtp", []string{"", "220 mail|", "EHLO x|", "250 ok|"}, ""},
}

// However the network cuts, repeats and reorders a connection's segments, its record is the same.
func TestStreams(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, d := range dialogues {
		for round := range 50 {
			var records []Request
			ss := Streams{Listener: listen(scope.Header{}, &records)}
			next := [2]uint32{1<<32 - 10, random.Uint32()}
			for i, turn := range d.turns {
				var segments []Segment
				for data := crlf(turn); len(data) > 0; {
					n := len(data)
					if round > 0 {
						n = min(n, 1+random.IntN(len(turn)/3+1))
					}
					segments = append(segments, Segment{Near: near, Far: far, Sent: i%2 == 0, Seq: next[i%2], Ack: next[1-i%2], Data: data[:n]})
					next[i%2], data = next[i%2]+uint32(n), data[n:]
				}
				if len(segments) > 1 {
					rest := slices.Concat(segments[1:], segments[:len(segments)/2])
					random.Shuffle(len(rest), func(a, b int) { rest[a], rest[b] = rest[b], rest[a] })
					segments = append(segments[:1], rest...)
				}
				for _, g := range segments {
					ss.Take(g, true)
				}
			}
			ss.Take(Segment{Near: near, Far: far, Seq: next[1], FIN: true}, true)
			ss.End()
			if got := brief(records); got != d.want || ss.early != 0 || ss.Listener.waiting.Load() != 0 {
				t.Fatalf("%s, round %d: got %q, want %q; %d bytes and %d requests are left", d.name, round, got, d.want, ss.early, ss.Listener.waiting.Load())
			}
		}
	}
}

func TestWhatIsNotReadSaysSo(t *testing.T) {
	var (
		records []Request
		muted   bool
	)
	ss := Streams{Listener: listen(scope.Header{}, &records), Mute: func(_, _ netip.AddrPort, m bool) { muted = m }}
	ss.Take(Segment{Near: near, Far: far, Sent: true, Data: []byte("\x16\x03\x01")}, true)
	ss.Take(Segment{Near: near, Far: far, Data: make([]byte, bulk+1)}, true)
	if len(records) != 1 || !records[0].TLS || records[0].Code != NotRead || !muted {
		t.Errorf("TLS: muted is %v, and the record %+v", muted, records)
	}
	records = nil
	ss.Take(Segment{Near: near, Far: far, SYN: true, Ack: 100}, true)
	ss.Take(Segment{Near: near, Far: far, Sent: true, Seq: 100, Data: crlf(get)}, true)
	ss.Take(Segment{Near: near, Far: far, Seq: 10, Data: crlf(ok)}, true)
	ss.End()
	if got, want := brief(records), "shop.example.com GET /a 0 0 not_read; 203.0.113.7 0 0 not_read"; got != want || muted {
		t.Errorf("a missed packet: got %q, want %q; muted is %v", got, want, muted)
	}
}

func TestAStreamIsRecordedOnceWhileItLasts(t *testing.T) {
	var records []Request
	c, now := listen(scope.Header{}, &records).Begin(ByWire, far, "", false), time.Now()
	c.Sent(now, crlf(get))
	c.Received(now, crlf("HTTP/1.1 200 OK||data: 1\n\n"))
	c.Tick(now.Add(Lengthy))
	during := brief(records)
	c.Closed(now.Add(time.Hour))
	if want := "shop.example.com GET /a 200 9 unfinished"; during != want || brief(records) != want {
		t.Errorf("got %q, and in the end %q", during, brief(records))
	}
}

func TestIdentify(t *testing.T) {
	test, agent := scope.Header{Name: "X-Test", Value: "114"}, scope.Header{Name: "User-Agent", Value: "bounty"}
	const inBody = "POST / HTTP/1.1|Content-Length: 18|%s|GET / HTTP/1.1||"
	for _, c := range []struct {
		header     scope.Header
		sent, want string
	}{
		{test, "GET /%zz  HTTP/1.1|hOST : a|no colon||", "GET /%zz  HTTP/1.1|hOST : a|no colon|X-Test: 114||"},
		{test, "GET / HTTP/1.0\n\n", "GET / HTTP/1.0\nX-Test: 114\n\n"},
		{test, "GET / HTTP/1.1|x-test: 114||GET / HTTP/1.1||", "GET / HTTP/1.1|x-test: 114||GET / HTTP/1.1|X-Test: 114||"},
		{test, fmt.Sprintf(inBody, ""), fmt.Sprintf(inBody, "X-Test: 114|")},
		{agent, "GET / HTTP/1.1|User-Agent: curl|A: b||GET / HTTP/1.1||", "GET / HTTP/1.1|User-Agent: curl bounty|A: b||GET / HTTP/1.1|User-Agent: bounty||"},
		{test, "OPTIONS / RTSP/1.0||", "OPTIONS / RTSP/1.0||"},
		{test, "||GET /||", "||GET /||"},
		{scope.Header{}, get, get},
	} {
		for _, size := range []int{1, 7, 1000} {
			var (
				records []Request
				out     []byte
			)
			talk := listen(c.header, &records).Begin(ByRelay, far, "", false)
			for piece := range slices.Chunk(crlf(c.sent), size) {
				out = talk.Identify(time.Now(), piece, out)
			}
			talk.End(time.Now())
			if !bytes.Equal(out, crlf(c.want)) || slices.ContainsFunc(records, func(r Request) bool { return r.Identified != (c.header.Name != "") }) {
				t.Errorf("%s in pieces of %d left as %q, and the record is %+v", c.sent, size, out, records)
			}
		}
	}
}

func TestExcerpts(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	io.WriteString(w, "key=s3cret")
	w.Close()
	for _, c := range []struct {
		head, body string
		want       string
	}{
		{"Authorization: Basic YTpi|Cookie: a=1; b=2|X-Api-Key: k||", "", "Authorization: Basic [hidden]|Cookie: a=[hidden]; b=[hidden]|X-Api-Key: [hidden]||"},
		{"Set-Cookie: id=7; Path=/; Secure||", "hi", "Set-Cookie: id=[hidden]; Path=/; Secure||hi"},
		{"gzip||", zipped.String(), "gzip||key=******"},
		{"", "\x89PNG\x00", "[a body that is not text]"},
		{"", strings.Repeat("a", shown-3) + "s3cret" + strings.Repeat("a", shown), strings.Repeat("a", shown-3) + "***\n[cut]"},
	} {
		e := Excerpt{Gzip: c.head == "gzip||"}
		e.AddHead(crlf(c.head))
		e.AddBody([]byte(c.body))
		if got := e.Text(hide{}); got != string(crlf(c.want)) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// The bytes are a guest's and a target's.
func FuzzConversation(f *testing.F) {
	for _, d := range dialogues {
		f.Add(crlf(d.turns[0]), crlf(d.turns[min(1, len(d.turns)-1)]), uint8(3))
	}
	f.Fuzz(func(t *testing.T, sent, received []byte, cut uint8) {
		var records []Request
		l := listen(scope.Header{Name: "X-Test", Value: "114"}, &records)
		c, at := l.Begin(ByRelay, far, "", false), min(int(cut), len(sent))
		out := c.Identify(time.Now(), sent[:at], nil)
		c.Received(time.Now(), received)
		c.Missed(cut%2 == 0, int64(cut))
		out = c.Identify(time.Now(), sent[at:], out)
		c.Received(time.Now(), received)
		c.Closed(time.Now())
		strip := strings.NewReplacer("X-Test: 114\r\n", "", "X-Test: 114\n", "").Replace
		if !bytes.Contains(sent, []byte("X-Test")) && strip(string(out)) != string(sent) || l.waiting.Load() != 0 {
			t.Errorf("%q left as %q, and %d requests wait", sent, out, l.waiting.Load())
		}
	})
}
