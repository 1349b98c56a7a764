package scope

import (
	"errors"
	"net/url"
	"path"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add(example(f))
	f.Add([]byte(header + byName))
	f.Add([]byte(header + "targets: [&a {host: 0.0.0.0/0}, *a, '::/0']\nplan: [{nmap: {ports: 1, targets: ['::1']}}]"))
	f.Fuzz(func(t *testing.T, source []byte) {
		s, err := Parse(source)
		if err != nil {
			var problems Problems
			if !errors.As(err, &problems) || len(problems) == 0 || problems[0].Line < 1 {
				t.Fatalf("a refusal without a line: %v", err)
			}
			return
		}
		for _, b := range s.Allowed() {
			for _, d := range []Dest{{Addr: b.First, Proto: b.Proto, Port: b.From}, {Addr: b.Last, Proto: b.Proto, Port: b.To}} {
				if !s.Decide(d).Allowed || d.Addr.IsLoopback() || d.Addr.IsMulticast() || b.First.Is4() != b.Last.Is4() {
					t.Fatalf("the box %s holds %s", b, d)
				}
			}
		}
		if diff := Diff(s, s, monday); len(diff.Changes) > 0 {
			t.Fatalf("the scope differs from itself: %+v", diff)
		}
		if len(s.Summary().Clauses) == 0 || len(s.GuestFiles()["scope.json"]) < 2 {
			t.Fatal("the scope cannot be described")
		}
	})
}

func FuzzParseEntry(f *testing.F) {
	for _, seed := range []string{"192.0.2.1-9", "10.*.*.*", "::ffff:0:0/96", "*.Bücher.example.", "https://[2001:db8::1]:8/x", "a.example:80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := ParseEntry(text)
		if err != nil {
			return
		}
		if again, err := ParseEntry(e.Host); err != nil || again.Host != e.Host || again.First != e.First || again.Last != e.Last {
			t.Fatalf("%q is read as %s, and that as %s, %v", text, e.Host, again.Host, err)
		}
	})
}

func FuzzParseDest(f *testing.F) {
	for _, seed := range []string{"192.0.2.1:80/tcp", "[2001:db8::1]:53/udp", "2001:db8::1/icmp", "A.example.:443"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDest(text); err == nil {
			if again, err := ParseDest(d.String()); err != nil || again != d {
				t.Fatalf("%q is read as %s, and that as %s, %v", text, d, again, err)
			}
		}
	})
}

// However often a server decodes an allowed path before cleaning it, it stays in its folder.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"/v2/a", "/v2/%252e%252e/x", "/v2/./a//b?..", "/v2/..%2f"} {
		f.Add(seed)
	}
	s := parse(f, "targets: [{host: a.example, paths: [/v2/]}]")
	f.Fuzz(func(t *testing.T, raw string) {
		if !s.DecideRequest(Request{"a.example", 443, "GET", raw}).Allowed {
			return
		}
		decoded, _, _ := strings.Cut(raw, "?")
		for range 6 {
			var err error
			if decoded, err = url.PathUnescape(decoded); err != nil {
				return
			}
			if !strings.HasPrefix(path.Clean(decoded)+"/", "/v2/") {
				t.Fatalf("%q is allowed, and leads to %s", raw, path.Clean(decoded))
			}
		}
	})
}
