package formats

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"engage/test/lab"
)

const (
	site    = "203.0.113.10:80/tcp"
	gitRepo = "medium|" + site + "|Git repository is served over HTTP"
)

// shipped holds a command for each tool of the toolkits, and some of what its files must give.
// testdata/lab holds what they wrote.
var shipped = []struct {
	command string
	files   []string
	want    []string
}{
	{"ffuf -w words -u http://203.0.113.10/FUZZ -o ffuf.json; ffuf -w words -u http://203.0.113.10/FUZZ -of csv -o ffuf.csv",
		[]string{"ffuf.json", "ffuf.csv"}, []string{"open " + site, "path /admin (401)", "path /old (301, to /new)", gitRepo}},
	{"gobuster dir -w words -u http://203.0.113.10/ -o gobuster.txt >gobuster.out 2>&1",
		[]string{"gobuster.txt", "gobuster.out"}, []string{"open " + site, "path /admin (401)", "path /old (301, to /new)", gitRepo}},
	{"dirb http://203.0.113.10/ words -o dirb.txt >dirb.out",
		[]string{"dirb.txt", "dirb.out"}, []string{"open " + site, "path /admin (401)", gitRepo}},
	{"whatweb http://203.0.113.10/ --log-json whatweb.json --log-xml whatweb.xml --log-brief whatweb.txt >whatweb.out",
		[]string{"whatweb.json", "whatweb.xml", "whatweb.txt", "whatweb.out"}, []string{"open " + site, "runs PHP 8.2.7", `path / (200, "Shop")`}},
	{"for f in json csv txt; do wafw00f http://203.0.113.10:8080/ -o wafw00f.$f; done",
		[]string{"wafw00f.json", "wafw00f.csv", "wafw00f.txt"}, []string{"open 203.0.113.10:8080/tcp", "runs Cloudflare (web application firewall; maker: Cloudflare Inc.)"}},
	{"sslscan --xml=sslscan.xml 203.0.113.10:443",
		[]string{"sslscan.xml"}, []string{
			"open 203.0.113.10:443/tcp", "medium|203.0.113.10:443/tcp|TLS 1.0 is accepted", "medium|203.0.113.10:443/tcp|TLS suites with RC4 are accepted",
			"medium|203.0.113.10:443/tcp|TLS certificate has a weak key",
		}},
	{"sqlmap -u http://203.0.113.10/item?id=1 --batch --technique=B --dbms=sqlite --output-dir=. --results-file=sqlmap.csv >sqlmap.out; cp 203.0.113.10/log sqlmap.log",
		[]string{"sqlmap.log", "sqlmap.out", "sqlmap.csv"}, []string{"high|" + site + "|SQL injection in the parameter id (GET)"}},
	{"nmap -n -Pn -p 80,6379 --script http-git,redis-info -oX nmap.xml -oN nmap.txt 203.0.113.10",
		[]string{"nmap.xml", "nmap.txt"}, []string{gitRepo, "high|203.0.113.10:6379/tcp|Redis answers without a password"}},
}

func checkShipped(t *testing.T, dir, command string, files, want []string) {
	t.Helper()
	for _, name := range files {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		r, err := readFrom(Origin{Command: []string{"sh", "-c", command}, File: name}, strings.NewReader(string(content)))
		got := r.digest()
		if err != nil || len(r.Summary.Warnings) > 0 || slices.ContainsFunc(want, func(line string) bool { return !slices.Contains(got, line) }) {
			t.Errorf("%s gave %q, %q and %v; want among them %q. It holds:\n%s", name, got, r.Summary.Warnings, err, want, content)
		}
	}
}

func TestWhatTheShippedToolsWrote(t *testing.T) {
	for _, tool := range shipped {
		checkShipped(t, "../testdata/lab", tool.command, tool.files, tool.want)
	}
}

// TestShippedTools runs Debian's packages of the tools against a host of the lab.
// With -artifacts it keeps their files.
func TestShippedTools(t *testing.T) {
	lab.NeedRoot(t)
	l := lab.New(t)
	host := l.Host(t, "shop", "203.0.113.10")
	host.HTTP(t, ":80", http.HandlerFunc(shop))
	host.HTTP(t, ":8080", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Server", "cloudflare") }))
	host.WeakTLS(t, ":443", "203.0.113.10")
	dir := t.ArtifactDir()
	// The server's own package would start one on this machine. Under its name, this program is the server.
	redis := exec.Command("redis-check-rdb", "--protected-mode", "no", "--save", "", "--dir", t.TempDir())
	redis.Args[0] = "redis-server"
	if err := host.Start(redis); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = redis.Process.Kill(), redis.Wait() })
	if err := os.WriteFile(filepath.Join(dir, "words"), []byte("admin\nold\n.git/HEAD\nabsent\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tool := range shipped {
		t.Run(strings.TrimSuffix(tool.files[0], filepath.Ext(tool.files[0])), func(t *testing.T) {
			// Without the machine's proxy settings, and with a home of its own.
			l.Run(t, "env", "-i", "-C", dir, "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir(), "sh", "-ec", tool.command)
			checkShipped(t, dir, tool.command, tool.files, tool.want)
		})
	}
}

var comparison = regexp.MustCompile(`^1(?: AND (\d+)=(\d+))?$`)

// shop serves a few paths, and an item whose id seems to go into a query as it is.
func shop(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Powered-By", "PHP/8.2.7")
	switch r.URL.Path {
	case "/":
		fmt.Fprint(w, "<html><title>Shop</title></html>")
	case "/admin":
		w.WriteHeader(http.StatusUnauthorized)
	case "/old":
		http.Redirect(w, r, "/new", http.StatusMovedPermanently)
	case "/.git/HEAD":
		fmt.Fprintln(w, "ref: refs/heads/main")
	case "/item":
		if m := comparison.FindStringSubmatch(r.FormValue("id")); m != nil && m[1] == m[2] {
			fmt.Fprint(w, "<html><p>A teapot of fine porcelain, which holds six cups.</p></html>")
		} else {
			fmt.Fprint(w, "<html><p>None</p></html>")
		}
	default:
		http.NotFound(w, r)
	}
}
