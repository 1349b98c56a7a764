package scope

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

// decides checks each destination's code and line. "name@address" is an answer.
func decides(t *testing.T, s *Scope, want map[string]string) {
	t.Helper()
	for text, want := range want {
		dest, addr, _ := strings.Cut(text, "@")
		d, err := ParseDest(dest)
		if err != nil {
			t.Fatal(err)
		}
		if addr != "" {
			d.Addr = netip.MustParseAddr(addr)
		}
		same(t, text, brief(s.Decide(d)), want)
	}
}

func brief(d Decision) string {
	text := fmt.Sprint(map[bool]string{true: "+", false: "-"}[d.Allowed], d.Code)
	if d.Line > 0 {
		text += fmt.Sprint(" ", d.Line)
	}
	if d.Proxy {
		text += " proxy"
	}
	return text
}

func grant(t *testing.T, s *Scope, target string) *Scope {
	t.Helper()
	granted, err := s.Grant(target)
	if err != nil {
		t.Fatal(err)
	}
	return granted
}

func addrs(texts ...string) (out []netip.Addr) {
	for _, text := range texts {
		out = append(out, netip.MustParseAddr(text))
	}
	return out
}

const byName = `targets:
- "*.example.com"
- {host: www.example.org, ports: [443, udp/443]}
- {host: shop.example.com, shared: true}
- {host: api.example.com, ports: [443], methods: [get], paths: [/v2, /open/]}
- {host: api.example.com, ports: [443], methods: [POST], paths: [/v2/search], requests_per_second: 2}
- {host: core.example.com, approval: true}
- {host: 10.0.5.0/24, ports: [22]}
- 192.0.2.0/24
exclude:
- "*.pay.example.com"
- hr.example.com
- {host: db.example.com, ports: [5432]}
- 192.0.2.9
- {host: 192.0.2.10, ports: [443]}
- secret.corp.example
tool_sources: [pkg.example.com]
dns: {zones: [corp.example], networks: [10.1.0.0/16, 169.254.0.0/16]}
`

func TestNames(t *testing.T) {
	decides(t, parse(t, byName).Protect(netip.MustParsePrefix("198.51.100.1/32")), map[string]string{
		"a.b.EXAMPLE.com.:22":     "+target 4",
		"example.com:22":          "-not_in_scope",
		"notexample.com:22":       "-not_in_scope",
		"www.example.org:443/udp": "+target 5",
		"www.example.org:80":      "-not_in_scope",
		"x.www.example.org:443":   "-not_in_scope",
		"pay.example.com:443":     "+target 4",
		"eu.pay.example.com:443":  "-excluded 13",
		"HR.example.com./icmp":    "-excluded 14",
		"db.example.com:5433":     "+target 4",
		"db.example.com:5432":     "-excluded 15",
		"shop.example.com:443":    "+target 6 proxy",
		"shop.example.com:22":     "-not_in_scope",
		"api.example.com:443":     "+target 7 proxy",
		"core.example.com:22":     "-needs_approval 9",
		"pkg.example.com:443":     "-tool_source 19",
		"dc.corp.example:389":     "-not_in_scope",

		"a.example.com:443@198.51.100.2":        "+target 4",
		"a.example.com:443@198.51.100.1":        "-protected",
		"a.example.com:443@192.0.2.9":           "-excluded 16",
		"a.example.com:443@::ffff:192.0.2.9":    "-excluded 16",
		"a.example.com:443@64:ff9b::c000:209":   "-forbidden",
		"a.example.com:443@127.0.0.1":           "-forbidden",
		"a.example.com:443@fd65:6e67:6167::1":   "-forbidden",
		"a.example.com:443@10.0.5.1":            "+target 4",
		"a.example.com:443@10.1.0.1":            "+target 4",
		"a.example.com:443@10.0.6.1":            "-forbidden",
		"a.example.com:443@169.254.1.1":         "+target 4",
		"a.example.com:443@169.254.169.254":     "-forbidden",
		"shop.example.com:443@198.51.100.2":     "+target 6 proxy",
		"shop.example.com:443@192.0.2.10":       "-excluded 17",
		"shop.example.com:443@192.168.0.1":      "-forbidden",
		"elsewhere.example.net:443@192.0.2.200": "-not_in_scope",
	})
}

func TestLookup(t *testing.T) {
	s := parse(t, byName)
	for name, want := range map[string]string{
		"A.example.com.":           "+target 4",
		"db.example.com.":          "+target 4",
		"hr.example.com.":          "-excluded 14",
		"core.example.com.":        "-needs_approval 9",
		"shop.example.com.":        "+target 6 proxy",
		"pkg.example.com.":         "+tool_source 19 proxy",
		"corp.example.":            "+zone 20",
		"_ldap._tcp.corp.example.": "+zone 20",
		"secret.corp.example.":     "-excluded 18",
		"xcorp.example.":           "-not_in_scope",
		`evil\.example.com.`:       "-not_in_scope",
		"*.example.com.":           "-not_in_scope",
		".":                        "-not_in_scope",
		"8.2.0.192.IN-ADDR.arpa.":  "+reverse 11",
		"9.2.0.192.in-addr.arpa.":  "-excluded 16",
		"8.3.0.192.in-addr.arpa.":  "-not_in_scope",
		"x.8.2.0.192.in-addr.arpa": "-not_in_scope",
	} {
		same(t, name, brief(s.Lookup(name)), want)
	}
	v6 := parse(t, "targets: ['2001:db8::1f']")
	rest := strings.Repeat("0.", 22) + "8.b.d.0.1.0.0.2.ip6.arpa."
	same(t, "IPv6", brief(v6.Lookup("F.1."+rest)), "+reverse 3")
	same(t, "IPv6, nibbles swapped", brief(v6.Lookup("1.f."+rest)), "-not_in_scope")
}

func TestOpened(t *testing.T) {
	s := parse(t, byName)
	for answer, want := range map[string]string{
		"www.example.org 198.51.100.2":        "[198.51.100.2 443 198.51.100.2 udp/443] +target 5",
		"www.example.org ::ffff:192.0.2.10":   "[192.0.2.10 udp/443] +target 5",
		"www.example.org 192.0.2.9":           "[] -excluded 16",
		"www.example.org 172.16.0.1":          "[] -forbidden",
		"shop.example.com 198.51.100.2":       "[] -proxy_only 6",
		"pkg.example.com 198.51.100.2":        "[] -tool_source 19",
		"dc.corp.example 10.1.0.1":            "[] -not_in_scope",
		"www.example.org 2001:db8::1%uplink0": "[] -not_in_scope",
	} {
		name, addr, _ := strings.Cut(answer, " ")
		boxes, d := s.Opened(name, netip.MustParseAddr(addr))
		same(t, answer, fmt.Sprint(boxes, " ", brief(d)), want)
	}
}

func TestRequests(t *testing.T) {
	s := parse(t, byName)
	for request, want := range map[string]string{
		"GET api /v2":                        "+target 7 proxy",
		"GET api /v2/users?next=/../":        "+target 7 proxy",
		"GET api /%762/a%2Fb/100%25":         "+target 7 proxy",
		"POST api /v2/search":                "+target 8 proxy",
		"POST api /v2/users":                 "-method 7",
		"get api /v2/users":                  "-method 7",
		"GET api /v2beta":                    "-path 8",
		"GET api /open":                      "-path 8",
		"GET api /V2/":                       "-path 8",
		"GET api *":                          "-path 8",
		"GET api /v2/../admin":               "-path 8",
		"GET api /v2/%2e%2E/admin":           "-path 8",
		"GET api /v2/..%2fadmin":             "-path 8",
		"GET api /v2/%252e%252e/admin":       "-path 8",
		"GET api /v2/..;x/admin":             "-path 8",
		"GET api /v2/..%20/admin":            "-path 8",
		`GET api /v2/..\admin`:               "-path 8",
		"GET api /v2/%c0%ae%c0%ae/admin":     "-path 8",
		"GET api /v2/%00":                    "-path 8",
		"DELETE shop /../x":                  "+target 6 proxy",
		"GET www /":                          "-not_in_scope 4",
		"HEAD pkg /simple/":                  "+tool_source 19 proxy",
		"POST pkg /a.git/git-upload-pack":    "+tool_source 19 proxy",
		"POST pkg /a.git/git-receive-pack":   "-method 19",
		"POST pkg /upload?/git-upload-pack":  "-method 19",
		"PUT pkg /a.git/git-upload-pack":     "-method 19",
		"POST pkg /up/..%2f/git-upload-pack": "-method 19",
	} {
		f := strings.Fields(request)
		same(t, request, brief(s.DecideRequest(Request{f[1] + ".example.com", 443, f[0], f[2]})), want)
	}
	same(t, "rate", s.DecideRequest(Request{"api.example.com", 443, "POST", "/v2/search"}).RequestsPerSecond, 2.0)
	same(t, "entries that need the proxy", len(s.Proxied()), 4)
}

func TestNamesShutTheirAddresses(t *testing.T) {
	s := parse(t, byName)
	same(t, "names", s.ExcludedNames(), []string{"core.example.com", "db.example.com", "hr.example.com", "secret.corp.example"})
	resolved := s.ExcludeResolved("HR.example.com.", addrs("192.0.2.20")).
		ExcludeResolved("hr.example.com", addrs("::ffff:192.0.2.21")).
		ExcludeResolved("db.example.com", addrs("192.0.2.22")).
		ExcludeResolved("core.example.com", addrs("192.0.2.23"))
	decides(t, resolved, map[string]string{
		"192.0.2.20:80":               "-excluded 14",
		"192.0.2.21:80":               "-excluded 14",
		"a.example.com:80@192.0.2.21": "-excluded 14",
		"192.0.2.22:80":               "+target 11",
		"192.0.2.22:5432":             "-excluded 15",
		"192.0.2.23:80":               "-needs_approval 9",
	})
	granted := grant(t, resolved, "Core.example.com")
	decides(t, granted, map[string]string{"192.0.2.23:80": "+target 11", "core.example.com:80@192.0.2.23": "+target 9"})
	same(t, "gated, before and after", []int{len(resolved.Gated()), len(granted.Gated())}, []int{1, 0})
	decides(t, s, map[string]string{"192.0.2.20:80": "+target 11"})
	if _, err := s.Grant("hr.example.com"); err == nil {
		t.Error("an exclusion was granted")
	}
}

func TestMetadataOpensOnlyAsAsked(t *testing.T) {
	const targets = "targets:\n- 169.254.0.0/16\n- {host: 169.254.169.254, ports: [80], metadata: true, reason: r}\n"
	decides(t, parse(t, targets+"uplink: vpn"), map[string]string{
		"169.254.169.254:80": "+target 5", "169.254.169.254:81": "-forbidden", "169.254.170.2:80": "-forbidden",
	})
	decides(t, parse(t, targets+"uplink: host"), map[string]string{"169.254.169.254:80": "-forbidden"})
}

func TestNarrowNames(t *testing.T) {
	s := parse(t, byName).Narrow(parse(t, `targets:
- {host: a.example.com, ports: [80]}
- {host: b.example.com, methods: [GET]}
- api.example.com
- hr.example.com
- outside.example.net
limits: {packets_per_second: 5000, bandwidth: 1Mbit}`))
	decides(t, s, map[string]string{
		"a.example.com:80":          "+target 4",
		"a.example.com:81":          "-not_in_scope",
		"a.example.com:80@10.1.0.1": "-forbidden",
		"b.example.com:80":          "+target 4 proxy",
		"b.example.com:22":          "-not_in_scope",
		"api.example.com:443":       "+target 7 proxy",
		"shop.example.com:443":      "-not_in_scope",
		"hr.example.com:80":         "-excluded 14",
		"outside.example.net:80":    "-not_in_scope",
	})
	same(t, "request", brief(s.DecideRequest(Request{"b.example.com", 80, "PUT", "/"})), "-method")
	same(t, "lookup", brief(s.Lookup("c.example.com")), "-not_in_scope")
	boxes, _ := s.Opened("b.example.com", addrs("198.51.100.2")[0])
	same(t, "opened behind the proxy", len(boxes), 0)
	same(t, "limits", []int64{s.Limits.PacketsPerSecond, s.Limits.BitsPerSecond}, []int64{1000, 1e6})
}

func TestBoxesAreMerged(t *testing.T) {
	s := parse(t, "targets: [{host: 192.0.2.0/25, ports: [80, 81]}, {host: 192.0.2.128/25, ports: [80-81, 22]}]")
	same(t, "boxes", fmt.Sprint(s.Allowed()), "[192.0.2.0/24 80-81 192.0.2.128/25 22]")
}

func TestOddDestinations(t *testing.T) {
	s := parse(t, "targets: [192.0.2.1]")
	for _, d := range []Dest{{}, {Proto: TCP}, {Addr: addrs("192.0.2.1")[0], Proto: "sctp"}, {Name: "192.0.2.1", Proto: TCP}} {
		same(t, d.String(), s.Decide(d).Allowed, false)
	}
	for _, text := range []string{"", "192.0.2.1", "192.0.2.1:80/icmp", "192.0.2.1:65536", "010.0.0.1:80", "2001:db8::1:80", "*.a.example:80", "192.0.2.0/24"} {
		if d, err := ParseDest(text); err == nil {
			t.Errorf("%q was read as %s", text, d)
		}
	}
}
