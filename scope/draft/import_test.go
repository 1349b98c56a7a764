package draft

import (
	"fmt"
	"strings"
	"testing"

	"engage/scope"
)

// outcome imports text, and describes the scope that its YAML parses to: a
// target as +HOST, an exclusion as -HOST, and then the lines that have notes.
func outcome(t *testing.T, text string, opts Options) string {
	t.Helper()
	d, notes, err := Import([]byte(text), opts)
	if err != nil {
		return err.Error()
	}
	d.Name = "test"
	d.Targets = append(d.Targets, scope.Entry{Host: "last.invalid"})
	s, err := scope.Parse(d.YAML())
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, d.YAML())
	}
	var words []string
	for _, e := range s.Targets[:len(s.Targets)-1] {
		words = append(words, "+"+e.String()+strings.Join(e.Paths, ""))
	}
	for _, e := range s.Exclude {
		words = append(words, "-"+e.String())
	}
	for _, n := range notes {
		words = append(words, fmt.Sprint("@", n.Line))
	}
	return strings.Join(words, " ")
}

// check wants an outcome exactly, or the start of an error.
func check(t *testing.T, opts Options, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got := outcome(t, text, opts); got != want && (!strings.HasPrefix(want, "line ") || !strings.HasPrefix(got, want)) {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestLists(t *testing.T) {
	check(t, Options{}, map[string]string{
		"\ufeff# hosts\r\n192.0.2.1\t192.0.2.2 # two\r\n\r\nWWW.example.com.\r\n192.0.2.1": "+192.0.2.1 +192.0.2.2 +www.example.com",

		"192.0.2.1, 192.0.2.2;a.example,b.example":   "+192.0.2.1 +192.0.2.2 +a.example +b.example",
		"192.0.2.1,3,5-6 192.0.2.254-":               "+192.0.2.1 +192.0.2.3 +192.0.2.5-192.0.2.6 +192.0.2.254/31",
		"10.0.2-3.* 10.1,2.0.1":                      "+10.0.2.0/23 +10.1.0.1 +10.2.0.1",
		"192.0.2.1 – 192.0.2.9":                      "+192.0.2.1-192.0.2.9",
		"192.0.2.0 255.255.255.0":                    "+192.0.2.0/24",
		"• 192.0.2.1\n- *.a.example\n3. 2001:db8::":  "+192.0.2.1 +*.a.example +2001:db8::",
		"https://a.example/shop/*\nhttp://b.example": "+a.example (443)/shop/ +b.example (80)",

		"192.0.2.1\n192.0.2.5 to 192.0.2.9\n192.0.2.133/29\n*.*.*.1\nhttps://192.0.2.2/x": "+192.0.2.1 @2 @3 @4 @5",

		"In scope:\n192.0.2.0/24\nThese are out of scope:\n192.0.2.9\nTargets\na.example": "+192.0.2.0/24 +a.example -192.0.2.9 @3",
		"192.0.2.0/24\n# Do not scan\n192.0.2.9":                                          "+192.0.2.0/24 -192.0.2.9 @2",

		"192.0.2.0/24\n192.0.2.9 # do not scan":    "line 2: the row says",
		"192.0.2.0/24 except 192.0.2.9":            "line 1: the row says",
		"192.0.2.0/24\n!192.0.2.9":                 "line 2: the row says",
		"192.0.2.0/24\nExcluded:\n192.0.2.9 (db)":  "line 3: this exclusion cannot be kept",
		"192.0.2.0/24\nExcluded:\ndb01":            "line 3: this exclusion cannot be kept",
		"":                                         "line 1: the file lists no host",
		"PK\x03\x04":                               "line 1: the file is a zip archive",
		"name: x\nauthorization: {reference: r}\n": "line 1: the file is a scope file",
		"10.0-255.0-255.1 10.0-255.0-255.3 10.0-255.0-255.5 10.0-255.0-255.7": "line 1: the list comes to more than",
	})
	check(t, Options{Nmap: true}, map[string]string{"192.0.2.133/29": "+192.0.2.128/29"})
	check(t, Options{Exclusions: true}, map[string]string{
		"Targets\n192.0.2.9 # do not scan": "-192.0.2.9",
		"192.0.2.133/29":                   "line 1: this exclusion cannot be kept",
		"https://a.example/admin":          "line 1: this exclusion cannot be kept",
	})
	check(t, Options{Exclusions: true, WidenExclusions: true}, map[string]string{"https://a.example/admin": "-a.example (443) @1"})
}

func TestTables(t *testing.T) {
	const table = "Hosts for Büro Müller,,\n,,\nIP Address,Ports,In scope?\n192.0.2.0/24,\"22; 80\",Yes\n192.0.2.9,,No\n"
	for _, separator := range []string{",", ";", "\t", "|"} {
		check(t, Options{}, map[string]string{strings.ReplaceAll(table, ",", separator): "+192.0.2.0/24 (22, 80) -192.0.2.9"})
	}
	check(t, Options{}, map[string]string{
		"sep=;\nHostname;IP;Owner\nweb01;192.0.2.1;IT\na.example;192.0.2.2;IT": "+192.0.2.1 +a.example +192.0.2.2 @2 @3",

		"```csv\nip,port,in scope\n192.0.2.1,22.0,yes\n```\n":                "+192.0.2.1 (22)",
		"Start IP,End IP\n192.0.2.1,192.0.2.9":                               "+192.0.2.1-192.0.2.9",
		"Network,Subnet mask\n192.0.2.0,255.255.255.0":                       "+192.0.2.0/24",
		"host,port,protocol\n192.0.2.1,53,TCP/UDP\n192.0.2.2,any,udp":        "+192.0.2.1 (53, udp/53) +192.0.2.2 (udp/0-65535)",
		"host,port\n192.0.2.1,http\n192.0.2.2,80":                            "+192.0.2.2 (80) @2",
		"In scope,Out of scope\n192.0.2.0/24,192.0.2.9\n,a.example":          "+192.0.2.0/24 -192.0.2.9 -a.example",
		"ip,status\n192.0.2.1,live\n192.0.2.2,Excluded":                      "+192.0.2.1 -192.0.2.2 @1",
		"ip,notes\n192.0.2.1,19\" rack\nOut of scope,\nip,notes\n192.0.2.2,": "+192.0.2.1 -192.0.2.2 @3",
		"host,notes\n192.0.2.1,\"a}\n  - 0.0.0.0/0 #\"":                      "+192.0.2.1",

		"ip,site\n192.0.2.1,B\xfcro":                     "line 2: the file's encoding is not UTF-8",
		"ip,in scope\n192.0.2.1,maybe":                   `line 2: "maybe" does not say`,
		"ip,in scope\n192.0.2.1,":                        "line 2: the row does not say",
		"ip,notes\n192.0.2.0/24,except the printers":     "line 2: the row says",
		"ip,excluded\n192.0.2.999,x":                     "line 2: this exclusion cannot be kept",
		"ip,ports,excluded\n192.0.2.1,80,443,yes":        "line 2: the row has more cells",
		"ip,notes\n192.0.2.1,\"open\n192.0.2.2,excluded": "line 2: the row has a quote",

		"identifier,asset_type,instruction,eligible_for_bounty,eligible_for_submission\n" +
			"*.a.example,WILDCARD,\"Two\nlines\",true,true\n" +
			"b.example,URL,,false,true\n" +
			"com.example.app,GOOGLE_PLAY_APP_ID,,true,true\n" +
			"blog.a.example,URL,,false,false\n" +
			"Anything else,OTHER,,false,false\n": "+*.a.example +b.example -blog.a.example @1 @5 @7",
	})
}

func TestBurp(t *testing.T) {
	burp := func(include, exclude string) string {
		return "{\"target\": {\"scope\": {\n\"exclude\": [" + exclude + "],\n\"include\": [" + include + "]}}}"
	}
	const site = `{"enabled": true, "prefix": "https://a.example/"}`
	check(t, Options{}, map[string]string{
		burp(site+`, {"prefix": "b.example/app/"}`, `{"prefix": "http://c.example:8080"}`): "+a.example (443) +b.example (80, 443)/app/ -c.example (8080)",

		burp(`{"prefix": "https://a.example", "include_subdomains": true}`, ""):     "+a.example (443) +*.a.example (443)",
		burp(site+",\n"+`{"enabled": false, "prefix": "https://b.example"}`, ""):    "+a.example (443) @4",
		burp(`{"host": "^.*\\.a\\.example$", "port": "^443$", "file": "^/.*"}`, ""): "+*.a.example (443)",
		burp(`{"host": "^a\\.example$", "port": "^80$", "file": "^/v2/.*"}`, ""):    "+a.example (80)/v2/",
		burp(site+`, {"host": "^(b|c)\\.example$"}, {"host": ""}`, ""):              "+a.example (443) @3 @3",

		burp(`{"host": "a\\.example"}`, `{"host": ".*\\.b\\.example$"}, {"host": "192.0.2.7", "port": "^22$"}`): "+a.example (0-65535) -*.b.example (0-65535) -192.0.2.7 (22)",

		burp(site, `{"host": "b\\.example"}`):                     "line 2: this exclusion cannot be kept: the pattern",
		burp(site, `{"host": "^b\\.example"}`):                    "line 2: this exclusion cannot be kept: the pattern",
		burp(site, `{"host": "^b\\.example$", "port": "80"}`):     "line 2: this exclusion cannot be kept: the pattern",
		burp(site, `{"prefix": "https://a.example/admin"}`):       "line 2: this exclusion cannot be kept",
		burp(site, `{"host": "^a\\.example$", "file": "logout"}`): "line 2: this exclusion cannot be kept",
		burp(site, `{"host": "^db\\d+\\.example$"}`):              "line 2: this exclusion cannot be kept",
		burp(site, `], "exclude": [`):                             "line 2: the key exclude is repeated",
		burp(site+",", ""):                                        "line 3: the file is not valid JSON",
		"// saved\n" + burp(site, ""):                             "line 1: the file is not valid JSON",
		`{"hosts": []}`:                                           "line 1: the file is JSON, but",
	})
}

// Whatever a list holds, it must come out as values and never as more YAML.
func FuzzImport(f *testing.F) {
	f.Add("192.0.2.1,3-5 a.example\nOut of scope\n192.0.2.4")
	f.Add("url;ports;notes;in scope\nhttps://a.example/x;80;\"a\nb\";yes")
	f.Add(`{"target":{"scope":{"include":[{"host":"^a\\.example$","file":"^/x.*"}],"exclude":[{"prefix":"b.example"}]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		d, _, err := Import([]byte(text), Options{})
		if err != nil || len(d.Targets) == 0 {
			return
		}
		d.Name = "test"
		s, err := scope.Parse(d.YAML())
		if err != nil && (strings.Contains(err.Error(), "YAML") || strings.Contains(err.Error(), "unknown key")) {
			t.Fatalf("%v\nin:\n%s", err, d.YAML())
		}
		if err == nil && (len(s.Targets) > len(d.Targets) || (len(s.Exclude) == 0) != (len(d.Exclude) == 0)) {
			t.Fatalf("the entries changed in:\n%s", d.YAML())
		}
	})
}

func TestExclusionsAreNotLost(t *testing.T) {
	check(t, Options{}, map[string]string{
		"192.0.2.0/24\n# The following are out of scope\n192.0.2.9":  "line 2: the row says",
		"192.0.2.0/24\n# do not scan 192.0.2.9":                      "line 2: the row says",
		"192.0.2.0/24\nExcluded:\n# never scan these two\n192.0.2.9": "+192.0.2.0/24 -192.0.2.9 @2",
		"Out of scope,as of March\nip,notes\n192.0.2.9,db":           "line 1: the row says",

		"ip,port,protocol,excluded\n192.0.2.9,any,any,yes": "-192.0.2.9",
		"ip,port,protocol,excluded\n192.0.2.9,53,any,yes":  "-192.0.2.9 (53, udp/53)",
		"ip,port,protocol\n192.0.2.9,,both":                "+192.0.2.9 (0-65535, udp/0-65535)",
	})
}
