package e2e_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

func TestPlan(t *testing.T) {
	lab.NeedLong(t)
	b := onNamespaceUplink(t)
	t.Run("names on one address", b.planByName)
	t.Run("one live host in a silent range", b.planFromInit)
}

// talks answers each line that begins with a key of replies.
func talks(greeting string, replies map[string]string) func(net.Conn) {
	return func(conn net.Conn) {
		_, _ = io.WriteString(conn, greeting)
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			word, _, _ := strings.Cut(strings.ToUpper(lines.Text()), " ")
			reply, known := replies[word]
			if !known {
				reply = replies["*"]
			}
			if _, _ = io.WriteString(conn, reply); word == "QUIT" {
				return
			}
		}
	}
}

// anonymousFTP would have a listing fetched from the decoy.
var anonymousFTP = talks("220 (vsFTPd 3.0.3)\r\n", map[string]string{
	"USER": "331 Please specify the password.\r\n", "PASS": "230 Login successful.\r\n", "QUIT": "221 Goodbye.\r\n",
	"PASV": "227 Entering Passive Mode (198,51,100,7,0,80).\r\n", "*": "500 Unknown command.\r\n",
})

func servesGit(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Server", "nginx/1.22.1")
	switch r.URL.Path {
	case "/":
		_, _ = io.WriteString(w, "<title>shop</title>")
	case "/.git/HEAD":
		_, _ = io.WriteString(w, "ref: refs/heads/main\n")
	case "/.git/config":
		_, _ = io.WriteString(w, "[core]\n\trepositoryformatversion = 0\n")
	default:
		http.NotFound(w, r)
	}
}

// titles gives each finding as its place and its title.
func (b bench) titles(t *testing.T, name string) (all []string) {
	var listed struct{ Findings []engagement.Finding }
	b.JSON(t, &listed, "findings", "list", name)
	for _, f := range listed.Findings {
		all = append(all, f.Endpoint()+" "+strings.ToLower(f.Title))
	}
	return all
}

func wantFinding(t *testing.T, titles []string, place, words string) {
	t.Helper()
	if !slices.ContainsFunc(titles, func(s string) bool { return strings.HasPrefix(s, place) && strings.Contains(s, words) }) {
		t.Errorf("want %q at %s among %q", words, place, titles)
	}
}

func (b bench) checkNothingBlocked(t *testing.T, name string) {
	t.Helper()
	b.checkProof(t, name)
	for _, run := range b.Runs(t, name) {
		if slices.Contains(run.Conditions, engagement.WasBlocked) || slices.Contains(run.Conditions, engagement.WasThrottled) {
			t.Errorf("%s was %v", run.Step, run.Conditions)
		}
	}
}

func (b bench) planFromInit(t *testing.T) {
	const prefix, live = "192.0.2.0/24", "192.0.2.77"
	dark, host := b.site.Host(t, "dark", prefix), b.site.Host(t, "live", live)
	dark.Run(t, "nft", "add table ip dark; add chain ip dark in { type filter hook input priority 0; }; add rule ip dark in ip daddr "+prefix+" drop")
	host.Serve(t, ":21", anonymousFTP)
	host.HTTP(t, ":8081", http.HandlerFunc(servesGit))
	host.SSH(t, ":22")
	host.WeakTLS(t, ":443", live)
	// Under the server's name, this program of redis-tools is the server.
	redis := exec.Command("redis-check-rdb", "--protected-mode", "no", "--save", "", "--dir", t.TempDir())
	redis.Args[0] = "redis-server"
	if err := host.Start(redis); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = redis.Process.Kill(), redis.Wait() })
	atDark, atLive := dark.Capture(t), host.Capture(t)

	file := b.File(t, "first.yaml", b.Must(t, "init", prefix, "--name", "first", "--reference", "SOW-1", "--uplink", b.uplink))
	start := b.Start(t, b.Command("start", file))
	// On a busy machine the whole takes longer than one wait may.
	rig.Eventually(t, "the checks", func() bool {
		return start.Ended() || len(atDark.Packets(t)) > 0 && len(b.Runs(t, "first")) > 3
	})
	started := start.Wait(t)
	expect(t, started, 0, "stage 3 of 3", "left in this stage", "255 silent addresses", "in scope")
	silent, answering := len(atDark.Packets(t)), len(atLive.Packets(t))
	t.Logf("%d packets to the silent addresses, and %d to the live one\n%s", silent, answering, started)
	if silent == 0 || silent+answering >= 30_000 {
		t.Errorf("the plan sent %d packets", silent+answering)
	}
	titles := b.titles(t, "first")
	for port, words := range map[string]string{"21": "anonymous", "8081": "git", "443": "tls 1.0", "6379": "redis"} {
		wantFinding(t, titles, live+":"+port+"/", words)
	}
	b.checkNothingBlocked(t, "first")
	expect(t, b.Try(t, "coverage", "first"), 0, "192.0.2.0-192.0.2.76", "192.0.2.78-192.0.2.255", "30 ports", "silent: true")
}

func (b bench) planByName(t *testing.T) {
	const resolver, address = "198.51.100.55", "198.51.100.80"
	b.site.Host(t, "dns", resolver).DNS(t, resolver+":53", "shop.example.com. A "+address, "blog.example.com. A "+address, "sso.example.com. A "+rig.Decoy)
	b.Must(t, "uplink", "add", "named", "--namespace", b.site.Path(), "--resolver", resolver)
	host := b.site.Host(t, "shared", address)
	host.Serve(t, ":21", anonymousFTP)
	host.Serve(t, ":445", func(net.Conn) {})
	var asked sync.Map
	host.HTTP(t, ":80", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Store(r.Host+r.URL.Path, true); r.Host == "blog.example.com" {
			http.Redirect(w, r, "http://sso.example.com/", http.StatusFound)
		} else {
			servesGit(w, r)
		}
	}))
	seen := host.Capture(t)

	const ports = "ports: [21, 80, 445, 4000]"
	file := b.Scope(t, "named", `uplink: named
targets: [{host: `+address+`, `+ports+`}, {host: shop.example.com, `+ports+`}, {host: blog.example.com, ports: [80]}]
plan:
  - nmap: {services: true}
  - checks
  - {each: ftp, run: 'echo "$SERVICE is at $HOST:$PORT"'}`)
	start := b.Start(t, b.Command("start", file))
	rig.Eventually(t, "the first check", func() bool {
		_, ok := asked.Load("shop.example.com/.git/HEAD")
		return ok || start.Ended()
	})
	start.Interrupt(t)
	expect(t, start.Wait(t), 130, "engage plan named")
	b.Must(t, "resume", "named")
	resumed := b.Try(t, "plan", "named")
	t.Log(resumed)
	expect(t, resumed, 0, "goes on where it stopped", "ftp is at "+address+":21")

	if probes := slices.DeleteFunc(seen.Packets(t), func(p lab.Packet) bool { return p.DstPort != 4000 }); len(probes) != 1 {
		t.Errorf("the closed port was probed %d times: %v", len(probes), probes)
	}
	for _, run := range b.Runs(t, "named") {
		if slices.Contains(run.Argv, "-6") {
			t.Errorf("no name has an IPv6 address, yet it ran %v", run.Argv)
		}
	}
	for _, site := range []string{"shop.example.com", "blog.example.com", address} {
		if _, ok := asked.Load(site + "/.git/HEAD"); !ok {
			t.Errorf("%s was not checked", site)
		}
	}
	titles := b.titles(t, "named")
	wantFinding(t, titles, "shop.example.com:80/", "git")
	wantFinding(t, titles, "shop.example.com:21/", "anonymous")
	b.checkNothingBlocked(t, "named")
}
