//go:build linux

// Package console_test uses the console in a real browser, on a real stack.
package console_test

import (
	"fmt"
	"html"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

const (
	password = "correct horse battery"
	gated    = "203.0.113.20"
	// markup and banner are what a hostile target says.
	markup = `<b id="planted">banner</b>`
	banner = markup + " \u202eright to left \x1b]0;title\x07"
)

// refusedScope has one fault, on line 6.
const refusedScope = `name: harbour
authorization: {client: Example Corp, reference: SOW-114}
objective: Find what the DMZ exposes.
uplink: lab
targets:
  - 203.0.113.7/24
  - {host: ` + gated + `, approval: true}
exclude:
  - {host: 203.0.113.9, reason: production database}
limits: {packets_per_second: 1000, per_target: {packets_per_second: 1000}, total_egress: 1GiB}
plan:
  - nmap: {targets: [203.0.113.8/29], ports: 1-450}
`

// A journey is one operator's day.
type journey struct {
	*browser
	stack   *rig.Stack
	site    *rig.Site
	machine *lab.Namespace
	// base is the server's URL, and home that of the engagement.
	base, home string
	// proceed lets the slow target finish its answer.
	proceed chan struct{}
}

func TestJourney(t *testing.T) {
	lab.NeedRoot(t)
	machine := lab.NewNamespace(t)
	j := &journey{site: rig.NewSite(t), stack: rig.New(t, machine), machine: machine, proceed: make(chan struct{})}
	j.site.DMZ.HTTP(t, gated+":80", nil)
	j.site.DMZ.Serve(t, rig.SSH+":7000", func(c net.Conn) {
		fmt.Fprintln(c, banner)
		select {
		case <-j.proceed:
			fmt.Fprintln(c, "the last line")
		case <-t.Context().Done():
		}
	})
	j.stack.Must(t, "uplink", "add", "lab", "--namespace", j.site.Path())
	j.browser = newBrowser(t, machine)

	j.walk([]step{
		{"sign in", j.signIn}, {"start", j.start}, {"watch a run", j.watchRun}, {"fork", j.fork}, {"approve", j.approve},
		{"triage", j.triage}, {"write up", j.writeUp}, {"look around", j.lookAround}, {"click twice", j.clickTwice}, {"work together", j.workTogether},
		{"stop", j.stop}, {"download", j.download}, {"lose the server", j.loseServer},
	})
}

type step struct {
	name string
	take func()
}

func (j *journey) walk(steps []step) {
	for _, step := range steps {
		began := time.Now()
		j.quiet()
		step.take()
		j.t.Logf("%s: %.1f s", step.name, time.Since(began).Seconds())
	}
	j.site.CheckUntouched(j.t)
}

// follow follows a sign-in link, and returns the server's URL as the browser has
// it. A program on another port of 127.0.0.1 must get nothing of the session.
func (j *journey) follow(link string) string {
	evaluate[bool](j.browser, `location = %s; true`, link)
	j.see(".empty", "No engagements yet")
	base := evaluate[string](j.browser, "location.origin")

	neighbour := &httptest.Server{Listener: j.machine.Listen(j.t, "127.0.0.1:0"), Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "cookies: [%s]", r.Header.Get("Cookie"))
	})}}
	neighbour.Start()
	defer neighbour.Close()
	j.visit(neighbour.URL)
	if got := evaluate[string](j.browser, "document.body.innerText"); got != "cookies: []" {
		j.t.Errorf("another port got %s", got)
	}
	j.visit(base)
	return base
}

// signIn follows the owner's link, makes an account, and signs in with that by keyboard.
func (j *journey) signIn() {
	j.base = j.follow(j.stack.Must(j.t, "console"))
	j.home = j.base + "/engagements/harbour"
	j.click("nav a", "Users")
	j.click("button", "Add a user")
	j.fill("#add [name=user]", "tester")
	j.fill("#add [name=password]", password)
	j.choose("#add [name=role]", "admin")
	j.choose("#add [name=engagement]", "*")
	j.inspect("dialog")
	j.click("#add button", "Add")
	j.see("td", "admin everywhere")
	j.click("aside a", "owner")
	j.click("button", "Sign out")

	j.see("h1", "Sign in")
	j.inspect("signin")
	j.fill("[name=user]", "Tester")
	j.do(chromedp.KeyEvent(kb.Tab + password + kb.Enter))
	j.see("aside footer", "tester")
}

func (j *journey) start() {
	j.stack.Worker(j.t)
	j.click("a", "New engagement")
	j.see("#scope", "")
	j.upload("[name=file]", j.stack.File(j.t, "scope.yaml", refusedScope))
	j.see("#refused", "203.0.113.0/24")
	j.see("#gutter .bad", "6")
	j.inspect("refused")

	j.click("#refused a", "line 6") // which selects that line
	j.write("  - 203.0.113.0/24")
	j.fill("[name=destination]", rig.Excluded+":80/tcp")
	j.see("#decision", "Denied by line 9")
	j.see("#summary", "approval-gated")
	j.inspect("admitted")
	j.click("#signoff button", "Start harbour")
	j.see("#notices", "sends through the uplink lab")
	j.see("main tr", "exit 0") // without a reload
	j.click("#notices button", "Close")
}

func (j *journey) startRun(vm, command string) {
	j.click("nav a", "Runs")
	j.see("h1", "Runs")
	j.click("button", "Start a run")
	j.fill("[name=command]", command)
	j.choose("[name=vm]", vm)
	j.click("#start-run button", "Start")
	j.see(".typed", command)
}

func (j *journey) vm() string {
	var vms []engagement.VM
	j.stack.JSON(j.t, &vms, "vm", "list", "harbour")
	return vms[0].ID
}

// watchRun sees the first line while the target still holds back the last.
func (j *journey) watchRun() {
	j.click("nav a", "VMs")
	j.click("button", "New VM")
	j.click("#new-vm button", "Create")
	j.see("main .badge", "running")
	j.startRun(j.vm(), "curl -sS -m 1 http://"+rig.Excluded+"/; bash -c 'cat </dev/tcp/"+rig.SSH+"/7000'")
	j.see("#output", markup+` \u202eright to left \x1b]0;title\a`)
	j.see("#state", "running")
	close(j.proceed)
	j.see("#output", "the last line")
	j.see("#state", "exit 0")
	j.see("main", "production database")
	j.inspect("run")
}

func (j *journey) fork() {
	j.click("nav a", "Attack tree")
	j.click(".tree a", j.vm())
	j.click("footer button", "Snapshot")
	j.fill("[name=note]", markup)
	j.click("dialog button", "Take the snapshot")
	j.click("footer > button", "Fork")
	j.fill("[name=count]", "2")
	j.click("#fork button", "Fork")
	j.until(`[...document.querySelectorAll(".tree-standing")].filter((e) => e.textContent === "branch, open, running").length === 2`)
	j.click(".tree a", "branch, open")
	j.see(".facts", "branch, running")
	j.click("footer > button", "Keep")
	j.click("#keep button", "Keep")
	j.see("#notices", "Freed vm-")
	j.see(".tree-dead-end", "dead end")
	j.inspect("tree")
	j.click(".tree a", "branch, dead end")
	j.see("#panels header .badge", "dead end")
	j.lacks("button", "Keep")
}

func (j *journey) approve() {
	j.click("nav a", "Approvals")
	j.click("button", "Ask for a target")
	j.fill("[name=target]", gated)
	j.fill("#ask [name=reason]", markup)
	j.click("#ask button", "Ask")
	j.see("#state", "pending")
	j.inspect("approval")
	if packets := rig.To(gated, j.site.AtDMZ.Packets(j.t)); len(packets) > 0 {
		j.t.Fatalf("%s reached the gated target before the grant", packets[0])
	}
	j.click("button", "Grant")
	j.see("#state", "granted")
	j.startRun(j.vm(), "curl -sS -o /dev/null -w 'status %{http_code}' http://"+gated+"/")
	j.see("#output", "status 200")
	j.visit(j.home + "/approvals")
	j.filter("GRANTED")
	j.see("#list", gated)
}

// triage works on imported reports, since nmap's scripts take an emulated guest long.
func (j *journey) triage() {
	weak, err := os.ReadFile(filepath.Join(rig.Root(j.t), "findings/testdata/tls-weak.xml"))
	j.check(err)
	weak = regexp.MustCompile(`<address addr="[^"]+"`).ReplaceAll(weak, []byte(`<address addr="`+rig.Web+`"`))
	hostile := `<nmaprun scanner="nmap"><host><status state="up" reason="syn-ack"/><address addr="` + rig.SSH + `" addrtype="ipv4"/><ports>
		<port protocol="tcp" portid="7000"><state state="open"/><service name="unknown" method="probed" product="` + html.EscapeString(markup) + `"/>
		<script id="banner" output="` + html.EscapeString(markup) + ` &#x202e;right to left"/></port></ports></host></nmaprun>`
	j.stack.Must(j.t, "findings", "import", "harbour", j.stack.File(j.t, "tls.xml", string(weak)))
	j.stack.Must(j.t, "findings", "import", "harbour", j.stack.File(j.t, "banner.xml", hostile))
	j.click("nav a", "Services")
	j.see("main", markup)

	j.visit(j.home + "/findings/new")
	j.fill("[name=title]", markup)
	j.fill("[name=evidence]", banner)
	j.choose("[name=severity]", "info")
	j.click("button", "Add the finding")
	j.see("h1", markup)
	j.inspect("hostile")

	j.click("nav a", "Findings")
	j.see("h1", "Findings")
	j.click("td a", "")
	j.fill("#triage [name=note]", "Seen by hand too.")
	j.choose("#triage [name=status]", "confirmed")

	// The page changes under the form, and the form keeps what it holds.
	j.stack.Must(j.t, "pause", "harbour")
	j.click("#bar button", "Resume")
	j.see("#notices", "Worker local confirmed")
	j.click("#triage button", "Save")
	j.see("#status", "confirmed")
	j.see("#history", "Seen by hand too.")
	j.inspect("finding")

	id := strings.TrimPrefix(evaluate[string](j.browser, "location.pathname"), "/findings/")
	j.visit(j.home + "/findings")
	j.filter(id)
	j.lacks("#list tbody tr:nth-child(2)", "")
	j.click("#"+id+" a", "")
	j.see("#status", "confirmed")
}

func (j *journey) lookAround() {
	j.visit(j.home + "/amend")
	j.fill("#scope", strings.NewReplacer("113.7/24", "113.0/25", "second: 1000", "second: 2000").Replace(refusedScope))
	j.see("#difference", "widens")
	j.see("#difference", "203.0.113.128/25")
	j.inspect("amend")
	j.click("#signoff button", "Put in force")
	j.see("#notices", "Revision 3 is in force")

	j.stack.Must(j.t, "token", "create", "harbour", "--role", "agent", "--holder", "recon agent")
	who := "/who?" + url.Values{"at": {time.Now().Format(time.RFC3339)}, "address": {rig.SSH}, "within": {"1h"}}.Encode()
	j.visit(j.base + who)
	j.see(".notice", "Yes: traffic of ours matches")
	for _, at := range []string{time.Now().Format("02/Jan/2006:15:04:05 -0700"), fmt.Sprint(time.Now().Unix())} {
		j.fill("[name=at]", at)
		j.fill("[name=address]", rig.SSH+":7000")
		j.click("button", "Search")
		j.until(`new URLSearchParams(location.search).get("at") === %s`, at)
		j.see("td", rig.SSH+":7000/tcp")
	}
	j.tour("harbour", j.home, "", "/scope?destination=203.0.113.10:443/tcp", "/approvals", "/runs", "/vms", "/findings", "/findings/new",
		"/hosts", "/services", "/coverage", "/flows", "/queries", "/blocked", "/evidence", "/audit", "/roles")
	j.tour("server", j.base, "", who, "/workers", "/users", "/tokens", "/account")
}

func (j *journey) stop() {
	j.visit(j.home + "/findings")
	j.click("#bar > * > button", "Stop")
	j.click("dialog button", "Stop now")
	j.see("#notices", "Worker local confirmed")
	j.see("#bar .badge", "stopped")
	j.inspect("stopped")
	if status := j.stack.Status(j.t, "harbour"); status.State != engagement.Stopped || status.VMs != 0 {
		j.t.Errorf("it is %s, with %d VMs", status.State, status.VMs)
	}
}

func (j *journey) download() {
	j.click("nav a", "Report and evidence")
	j.click("a", "Download the bundle")
	bundle := j.saved("harbour.evidence.gz")
	key := evaluate[string](j.browser, `document.querySelector("#downloads pre").textContent.split(" ").pop()`)
	if said := j.stack.Must(j.t, "evidence", "verify", bundle, "--key", key); !strings.Contains(said, "in scope") {
		j.t.Errorf("verify said %q", said)
	}
	j.click("form button", "Download")
	j.saved("harbour-report.html")
	for format, file := range map[string]string{"json": "harbour-findings.json", "defectdojo": "harbour-findings-defectdojo.json"} {
		j.click(`a[href$="format=`+format+`"]`, "")
		j.saved(file)
	}

	j.click("#reports", "Write the summary")
	j.fill("#texts [name=summary]", "Two doors stand open.")
	j.click("#texts button", "Save")
	j.see("#notices", "Saved")
	j.click("#issue button", "Download a draft")
	j.saved("harbour-report.pdf")
	j.click("#issue button", "Issue the report")
	j.click("#issued a", "docx")
	j.saved("harbour-report-1.docx")
}

// loseServer comes last, since its faults make the browser complain.
func (j *journey) loseServer() {
	j.visit(j.home)
	j.quiet()
	j.check(syscall.Kill(j.stack.ServerPID(j.t), syscall.SIGKILL))
	j.see("#connection", "The connection is lost")
	j.shoot("lost", "light")
	j.stack.Must(j.t, "resume", "harbour") // which starts the server again
	j.see("#bar .badge", "open")
	j.until(`document.getElementById("connection").hidden`)
	// That the browser complains now shows that it would have before.
	if len(j.complaints()) == 0 {
		j.t.Error("the browser's console is not being heard")
	}
	j.visit(j.home + "/scope?revision=99")
	j.see(".message", "harbour has no revision 99")
	j.shoot("error", "light")
	j.shoot("error", "dark")
}
