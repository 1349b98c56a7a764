package formats

import (
	"slices"
	"strings"
	"testing"

	"engage/findings"
)

func TestKeysWithinReports(t *testing.T) {
	for _, name := range fixtures {
		once := mustRead(t, fixture(t, name)).Findings
		d := findings.Compare(once, mustRead(t, fixture(t, name)+fixture(t, name)).Findings)
		equal(t, name+" read twice: new, gone, both", []int{len(d.New), len(d.Gone), len(d.Both)}, []int{0, 0, len(once)})
	}
	weak := fixture(t, "tls-weak.xml")
	first := mustRead(t, weak).Findings
	d := findings.Compare(first, mustRead(t, strings.ReplaceAll(weak, "203.0.113.7", "203.0.113.8")).Findings)
	equal(t, "another host: new, gone, both", []int{len(d.New), len(d.Gone), len(d.Both)}, []int{6, 6, 0})
	reverse := damaged(t, "tls-weak.xml", "<hostnames>", `<hostnames><hostname name="r.example.net" type="PTR"/>`)
	equal(t, "with a reverse name", mustRead(t, reverse).Findings, first)
}

func keys(r report) []string {
	return slices.Compact(slices.Sorted(slices.Values(each(r.Findings, findings.Finding.Key))))
}

// match is a result of nuclei, with more fields.
func match(fields string) string {
	return `{"template-id":"t","info":{"severity":"high"},"type":"http","host":"http://app.example.com","ip":"192.0.2.7",` +
		`"matched-at":"http://app.example.com/login",` + fields + "}\n"
}

func TestNucleiMatchesStayApart(t *testing.T) {
	plain := keys(mustRead(t, match(`"request":"GET /login HTTP/1.1"`)))[0]
	for name, pair := range map[string][2]string{
		"two logins":    {`"meta":{"user":"a"}`, `"meta":{"user":"b"}`},
		"two methods":   {`"request":"POST /login HTTP/1.1"`, `"request":"PUT /login HTTP/1.1"`},
		"two positions": {`"fuzzing_position":"body"`, `"fuzzing_position":"header"`},
	} {
		r := mustRead(t, match(pair[0])+match(pair[1])+match(pair[0]))
		equal(t, name, len(keys(r)), 2)
		equal(t, name+": the key of version 0.1", r.Findings[0].FormerKey, plain)
	}
}

func TestARedirectKeepsTheScannedHost(t *testing.T) {
	f := mustRead(t, strings.Replace(match(`"request":"GET / HTTP/1.1\r\nHost: app.example.com"`), "app.example.com/login", "sso.example.net/login", 1)).Findings[0]
	equal(t, "asset", f.Endpoint(), app80)
	equal(t, "evidence", strings.HasPrefix(f.Evidence, "Matched at: http://sso.example.net/login"), true)
}

func TestEachNameKeepsItsScripts(t *testing.T) {
	const host = `<host><address addr="192.0.2.7"/><hostnames><hostname name="@.example.com" type="user"/></hostnames><ports><port protocol="tcp" portid="80">` +
		`<state state="open"/><script id="http-title" output="Site @"/></port></ports></host>`
	r := mustRead(t, "<nmaprun>"+strings.ReplaceAll(host, "@", "a")+strings.ReplaceAll(host, "@", "b")+"<runstats/></nmaprun>")
	equal(t, "scripts", r.Services[0].Merge(r.Services[1]).Scripts, []findings.Script{
		{ID: "http-title", Hostname: "a.example.com", Output: "Site a"}, {ID: "http-title", Hostname: "b.example.com", Output: "Site b"},
	})
}
