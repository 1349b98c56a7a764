package e2e_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

func TestWebRequestsAndServices(t *testing.T) {
	lab.NeedRoot(t)
	client, outside := lab.New(t), lab.New(t)
	var asked journal
	site := asked.wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "for", r.Header["X-Test"]) }))
	shop := client.Host(t, "shop", rig.Web)
	shop.HTTP(t, ":80", site)
	shop.HTTPS(t, ":443", site, rig.Web)

	// The model sends its second event only when the first has been seen.
	key, seen := "key-"+rand.Text(), make(chan struct{})
	outside.Host(t, "dns", "198.51.100.53").DNS(t, "198.51.100.53:53", "model.example.org. A 198.51.100.8")
	outside.Host(t, "model", "198.51.100.8").HTTPS(t, ":443", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s %v %v\n\n", r.Header.Get("Authorization"), r.Header.Get("Authorization") == key, r.Header["X-Test"])
		http.NewResponseController(w).Flush()
		select {
		case <-seen:
			io.WriteString(w, "data: done\n\n")
		case <-r.Context().Done():
		}
	}), "model.example.org")

	s := rig.New(t, lab.NewNamespace(t))
	s.Env = []string{"ENGAGE_PROXY_ROOTS=" + s.File(t, "roots.pem", string(client.CA())+string(outside.CA()))}
	s.Must(t, "uplink", "add", "client", "--namespace", client.Path())
	s.Must(t, "uplink", "add", "outside", "--namespace", outside.Path(), "--resolver", "198.51.100.53")
	s.Open(t, "shop", "uplink: client\ntool_uplink: outside\ntargets: ["+rig.Web+"]\nservices: [{host: model.example.org}]\nheader: {X-Test: SOW-1}")
	set := s.Command("secret", "set", "shop", "KEY", "--host", "model.example.org")
	set.Stdin = strings.NewReader(key)
	expect(t, s.Start(t, set).Wait(t), 0)
	requests := func(flags ...string) (found []engagement.Request) {
		for line := range strings.Lines(s.Must(t, append([]string{"requests", "shop", "--json"}, flags...)...)) {
			var r engagement.Request
			if err := json.Unmarshal([]byte(line), &r); err != nil {
				t.Fatal(err)
			}
			found = append(found, r)
		}
		return found
	}

	// nc knows nothing of the header, and curl is given it, since its TLS is not read.
	agent := s.Start(t, s.Command("run", "shop", "--secret", "KEY", "--", "sh", "-c", `printf 'GET /.git/HEAD HTTP/1.0\r\n\r\n' | nc `+rig.Web+` 80
		`+quickCurl+`-k https://`+rig.Web+`/unread
		`+quickCurl+`-N -w 'HTTP/%{http_version}\n' -d prompt -H "Authorization: $(cat /run/secrets/KEY)" https://model.example.org/v1`))
	agent.Await(t, "data: ***")
	close(seen)
	expect(t, agent.Wait(t), 0, "for [SOW-1]\nfor [SOW-1]\n", "*** true []\n\ndata: done", "HTTP/2")
	first := s.LastRun(t, "shop").ID
	expect(t, s.Try(t, "run", "shop", "--read-tls", "--", "sh", "-c", "/usr/bin/"+quickCurl+"https://"+rig.Web+"/inside"), 0, "for [SOW-1]")

	for flags, want := range map[string]string{
		"--path .git --status 2xx --run " + first: "GET http://203.0.113.10/.git/HEAD 200 12 true",
		"--unread":                            " https://203.0.113.10 0 0 false",
		"--host 203.0.113.0/24 --path inside": "GET https://203.0.113.10/inside 200 12 true",
		"--service --status !404":             "POST https://model.example.org/v1 200 58 false",
	} {
		found := requests(strings.Fields(flags)...)
		if len(found) != 1 || fmt.Sprint(found[0].Method, " ", found[0].URL(), " ", found[0].Status, found[0].Size, found[0].Identified) != want {
			t.Errorf("requests %s: want %s, got %+v", flags, want, found)
		}
	}
	expect(t, s.Try(t, "requests", "shop", "--status", "ok"), 1, "no list of statuses")

	id := fmt.Sprint(requests("--path", ".git")[0].ID)
	finding := s.Must(t, "findings", "add", "shop", "--title", "A repository is served", "--severity", "high", "--target", rig.Web+":80", "--request", id)
	s.Must(t, "findings", "edit", finding, "--request", id, "--request", fmt.Sprint(requests("--path", "inside")[0].ID))
	expect(t, s.Try(t, "findings", "edit", finding, "--request", "7"), 1, "no request 7")
	expect(t, s.Try(t, "requests", "shop", id), 0, first, "GET /.git/HEAD HTTP/1.0\nX-Test: SOW-1\n\nHTTP/1.0 200 OK")
	s.Must(t, "stop", "shop")
	path := s.File(t, "report.md", "")
	s.Must(t, "report", "shop", "-o", path)
	report, _ := os.ReadFile(path)
	for _, want := range []string{"GET /.git/HEAD HTTP/1.0\nX-Test", "GET /inside HTTP/1.1", "2 HTTP requests to targets, of which 2 bore", "Of 1 connection", "Services that the testers used"} {
		if strings.Count(string(report), want) != 1 {
			t.Errorf("the report should have %q once, and has it %d times", want, strings.Count(string(report), want))
		}
	}
	if coverage := s.Must(t, "coverage", "shop", "--json"); strings.Contains(coverage, "model.example.org") || strings.Contains(coverage, "198.51.100.8") {
		t.Errorf("the service is in the coverage: %s", coverage)
	}
	if flows := s.Must(t, "flows", "shop", "--json", "--address", "198.51.100.8"); !strings.Contains(flows, `"origin":"service"`) {
		t.Errorf("the service's flows are %s", flows)
	}

	bundle := s.File(t, "bundle", "")
	s.Must(t, "evidence", "export", "shop", "-o", bundle)
	var verified struct{ Requests int }
	if s.JSON(t, &verified, "evidence", "verify", bundle); verified.Requests != 4 || s.Verdict(t, "shop").Result != engagement.InScope {
		t.Errorf("the bundle has %d requests, and the verdict is %+v", verified.Requests, s.Verdict(t, "shop"))
	}
	if got := strings.Fields(asked.take()); !slices.Equal(got, []string{"GET", "/.git/HEAD", "GET", rig.Web + "/unread", "GET", rig.Web + "/inside"}) {
		t.Errorf("the target was asked %v", got)
	}
}

func TestChromiumThroughAVM(t *testing.T) {
	lab.NeedLong(t)
	lab.NeedRoot(t)
	site := rig.NewSite(t)
	page := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<html>the shop, for %s <img src="https://%s:8443/logo">`, r.Header.Get("X-Test"), rig.Web)
	})
	site.DMZ.HTTP(t, rig.Web+":8080", page)
	site.DMZ.HTTPS(t, rig.Web+":8443", page, rig.Web)
	s := rig.New(t, lab.NewNamespace(t))
	s.Must(t, "uplink", "add", "lab", "--namespace", site.Path())
	s.Open(t, "shop", "uplink: lab\ntargets: [203.0.113.0/24]\nexclude: ["+rig.Excluded+"]\nheader: {X-Test: SOW-1}")
	proxy := s.Start(t, s.Command("vm", "proxy", s.Must(t, "vm", "create", "shop", "--read-tls"), "--port", "8118", "--no-password"))
	proxy.Await(t, "socks5h://")
	for url, want := range map[string]string{"http://" + rig.Web + ":8080/": "the shop, for SOW-1", "http://" + rig.Excluded + "/": "of the scope refuses it: 203.0.113.9 is excluded"} {
		expect(t, s.Start(t, exec.Command("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--ignore-certificate-errors",
			"--user-data-dir="+lab.TempDir(t), "--proxy-server=http://127.0.0.1:8118", "--dump-dom", url)).Wait(t), 0, want)
	}
	rig.Eventually(t, "the browser's requests", func() bool {
		listing := s.Must(t, "requests", "shop", "--status", "200")
		return strings.Contains(listing, "http://"+rig.Web+":8080/") && strings.Contains(listing, "https://"+rig.Web+":8443/logo")
	})
	proxy.Interrupt(t)
	proxy.Wait(t)
	site.CheckUntouched(t)
}
