//go:build linux

package console_test

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/pquerna/otp/totp"
	"github.com/xuri/excelize/v2"

	"engage/test/lab"
	"engage/test/rig"
)

// A job is one engagement, from the client's workbook to its purge. After the
// first link, nothing of it is done at a command line.
type job struct {
	*journey
	// mended is set once the client has taken its backup off the web.
	mended atomic.Bool
	// served has a line of the client's access log for each request.
	served chan string
}

const shop = "203.0.113.12"

func TestFromWorkbookToReport(t *testing.T) {
	lab.NeedRoot(t)
	machine := lab.NewNamespace(t)
	j := &job{journey: &journey{site: rig.NewSite(t), stack: rig.New(t, machine), machine: machine}, served: make(chan string, 100)}
	j.site.DMZ.HTTP(t, shop+":80", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, _, _ := net.SplitHostPort(r.RemoteAddr)
		j.served <- fmt.Sprintf("%s - - [%s] \"GET %s HTTP/1.1\" 200 9\n", from, time.Now().Format("02/Jan/2006:15:04:05 -0700"), r.URL.Path)
		if r.URL.Path == "/backup.sql" && j.mended.Load() {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, "INSERT INTO customers", banner)
	}))
	j.stack.Must(t, "uplink", "add", "lab", "--namespace", j.site.Path())
	j.browser = newBrowser(t, machine)
	j.walk([]step{
		{"sign in", j.signIn}, {"add a second factor", j.addSecondFactor}, {"import the workbook", j.importWorkbook}, {"upload scans", j.uploadScans},
		{"use a terminal", j.useTerminal}, {"write a finding", j.writeFinding}, {"triage many", j.triageMany}, {"retest", j.retest},
		{"look at a host", j.lookAtHost}, {"answer the client", j.answerClient}, {"issue the report", j.issue}, {"purge", j.purge},
	})
}

func (j *job) addSecondFactor() {
	j.click("aside a", "tester")
	j.click("a", "Set it up")
	j.see(".qr", "")
	j.inspect("second-factor")
	key := strings.ReplaceAll(evaluate[string](j.browser, `document.querySelector(".secret").textContent`), " ", "")
	code := func(at time.Time) string {
		code, err := totp.GenerateCode(key, at)
		j.check(err)
		return code
	}
	j.fill("[name=current]", password)
	j.fill("[name=code]", code(time.Now()))
	j.click("button", "Turn it on")
	j.see("#second-factor .badge", "on")
	j.click("button", "Sign out")

	j.see("h1", "Sign in")
	j.fill("[name=user]", "tester")
	j.fill("[name=password]", password)
	j.fill("[name=code]", code(time.Now().Add(30*time.Second))) // the first is spent
	j.click("button", "Sign in")
	j.click("aside a", "tester")
	j.see("#sessions", "this one")
	j.inspect("account")
}

// workbook has a column and a struck row that only a person can settle.
func (j *job) workbook() string {
	book, path := excelize.NewFile(), filepath.Join(j.t.TempDir(), "assets.xlsx")
	for i, row := range [][]any{
		{"IP address", "Ports", "Test?", "Owner"},
		{shop, "80", "yes", markup}, {rig.SSH, "80", "yes", "Operations"}, {rig.Excluded, "", "no", "Databases"},
		{rig.Web, "443", "yes", "Marketing"}, {"203.0.113.133/29", "80", "yes", "Branch office"},
	} {
		j.check(book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	struck, err := book.NewStyle(&excelize.Style{Font: &excelize.Font{Strike: true}})
	j.check(err)
	j.check(book.SetCellStyle("Sheet1", "A5", "D5", struck))
	j.check(book.SaveAs(path))
	return path
}

func (j *job) importWorkbook() {
	j.stack.Worker(j.t)
	j.home = j.base + "/engagements/quay"
	j.visit(j.base + "/new")
	j.click("summary", "Import the client's list")
	j.upload("[name=lists]", j.workbook())
	j.fill("#import [name=engagement]", "quay")
	j.fill("#import [name=reference]", "SOW-115")
	j.fill("#import [name=uplink]", "lab")
	j.click("#import button", "Import")
	j.click(".question:not(.given) label", "Yes means: to be tested")
	j.click("#import button", "Import")
	j.see(".given", "Yes means: to be tested")
	j.see(".question legend", `struck through; is "`+rig.Web+`" to be tested?`)
	j.click(".question:not(.given) label", "Not to be tested")
	j.inspect("questions")
	j.click("#import button", "Import")
	j.see("#account", "left out")
	j.see("#summary", "admitted")
	j.inspect("imported")
	j.click("#account button", "Download for the client")
	if account, _ := os.ReadFile(j.saved("quay-account.csv")); !strings.Contains(string(account), "203.0.113.133/29") {
		j.t.Errorf("the account is %q", account)
	}

	// The usual plan takes an emulated guest long.
	scope, _, _ := strings.Cut(evaluate[string](j.browser, `document.getElementById("scope").value`), "\nplan:")
	j.fill("#scope", strings.Replace(scope, "ports: [80]", "ports: [80], watch: [80]", 1)+"\nplan: [{nmap: {}}]\n")
	j.click("#signoff button", "Start quay")
	j.see("#stages .badge", "done")
	j.see("#stages", "finished")
	j.inspect("stages")
	if packets := rig.To(rig.Web, j.site.AtDMZ.Packets(j.t)); len(packets) > 0 {
		j.t.Errorf("the host that was struck through got %s", packets[0])
	}
}

func (j *job) uploadScans() {
	var report strings.Builder
	for _, name := range []string{"Missing header", "Version in a banner", markup} {
		fmt.Fprintf(&report, `{"template-id": %q, "info": {"name": %[1]q, "severity": "low"}, "host": %q, "ip": %[2]q, "port": "80", "matched-at": "http://%[2]s/basket/view"}`+"\n", name, shop)
	}
	j.click("nav a", "Scanners' files")
	j.upload("#upload [name=file]", j.stack.File(j.t, "nuclei.jsonl", report.String()), j.stack.File(j.t, "letter.txt", "Dear all"))
	j.click("#upload button", "Import")
	j.see("#notices", "Read 1 of 2 files")
	j.see("#notices", "3 new findings")
	j.see("#list", "nuclei.jsonl")
	j.inspect("sources")
	j.filter("Nuclei")
	j.see("#list", "nuclei.jsonl")
	j.lacks("#list", "nmap")
}

// typeLine types a line into the terminal, and waits for some of its output.
func (j *job) typeLine(line, output string) {
	j.t.Helper()
	j.write(line)
	// chromedp's own Enter adds a character that a browser would have held back.
	for _, key := range []input.DispatchKeyEventParams{{Type: "keyDown"}, {Type: "keyUp"}} {
		key.Key, key.WindowsVirtualKeyCode = "Enter", 13
		_, err := chromedp.Call(j.ctx, input.DispatchKeyEvent, key)
		j.check(err)
	}
	j.see(".xterm-rows", output)
}

func (j *job) useTerminal() {
	j.click("nav a", "Secrets")
	j.click("button", "Set a secret")
	j.fill("#set [name=key]", "SHOP")
	j.fill("#set [name=value]", "hunter2-hunter2")
	j.inspect("secret")
	j.click("#set button", "Set")
	j.see("#list", "a file in the guest")
	j.inspect("secrets")

	j.click("nav a", "VMs")
	j.click("button", "New VM")
	j.fill("#new-vm [name=secrets]", "SHOP")
	j.click("#new-vm button", "Create")
	j.click("td a", "Terminal")
	j.see("#screen-state", "No shell is open")
	j.inspect("no-shell")
	j.upload("#put [name=file]", j.stack.File(j.t, "報告.txt", "from-the-browser\n"))
	j.click("#put button", "Upload")
	j.see("#notices", "Put 1 file in /engage")
	evaluate[bool](j.browser, "announce({}); true") // or it may cover a button
	j.click("button", "Start a shell")
	j.see(".xterm-rows", "#")
	j.typeLine("kept=$((6*7)); cat /engage/*.txt; wc -c </run/secrets/SHOP | sed s/^/bytes=/", "bytes=15")
	j.see(".xterm-rows", "from-the-browser")
	j.typeLine("curl -sS -o /engage/loot -w 'status=%{http_code}\\n' http://"+shop+"/backup.sql", "status=200")
	// Colours take styles that the content policy must neither refuse nor complain of.
	j.typeLine(`printf '\e[38;2;1;200;3mtr%se\e[0m \e[31mr%sd\e[0m\n' u e`, "true")
	j.until(`getComputedStyle([...document.querySelectorAll(".xterm-rows span")].find((e) => e.textContent === "true")).color === "rgb(1, 200, 3)"`)
	j.inspect("terminal")
	j.fill("#get [name=path]", "/engage/loot")
	j.click("#get button", "Download")
	if loot, _ := os.ReadFile(j.saved("loot")); string(loot) != "INSERT INTO customers "+banner+"\n" {
		j.t.Errorf("the file came as %q", loot)
	}
	j.fill("#get [name=path]", "/engage/報告.txt")
	j.click("#get button", "Download")
	j.saved("報告.txt")

	// The shell outlasts the page, and takes no keys during a pause.
	j.visit(evaluate[string](j.browser, "location.href"))
	j.click("#shells button", "Enter")
	j.see(".xterm-rows", "status=200")
	j.click("#bar button", "Pause")
	j.see("#bar .badge", "paused")
	j.click("#screen", "")
	j.write("kept=spoilt;")
	j.see("#screen-state", "What you typed was not sent")
	if said := j.complaints(); len(said) == 0 || slices.ContainsFunc(said, func(m string) bool { return !strings.Contains(m, "409") }) {
		j.t.Errorf("the browser should note only the refusal, and said %q", said)
	}
	j.click("#bar button", "Resume")
	j.see("#bar .badge", "open")
	j.click("#screen", "")
	j.typeLine("echo answer=$kept", "answer=42")
	j.typeLine("exit", "logout")
	j.see("#screen-state", "has ended")
}

func (j *job) writeFinding() {
	j.visit(j.home + "/requests?path=backup")
	j.click("#list a", "/backup.sql")
	j.see("#answered", "INSERT INTO customers")
	j.inspect("request")
	j.click("a", "Write a finding")
	j.fill("[name=title]", "A backup of the customers is served")
	j.fill("[name=description]", "Anyone can fetch **every customer**.")
	j.click("summary", "CVSS 3.1")
	for _, choice := range []string{"AV Network", "AC Low", "PR None", "UI None", "S Unchanged", "C High", "I None", "A None"} {
		metric, value, _ := strings.Cut(choice, " ")
		j.click(`[data-version="3.1"] [data-metric=`+metric+`] label`, value)
	}
	j.see("[data-shows=cvss]", "7.5, which is high")
	j.see("[data-shows=description] strong", "every customer")
	j.pasteScreenshot()
	j.write("The dump") // into its caption
	j.inspect("calculator")
	j.click("button", "Add the finding")
	j.see("#attachments figcaption", "The dump")
	j.see(".evidence", "GET /backup.sql")
	j.see(".facts", "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N")

	j.click("#check button", "Write the check")
	j.fill("#set-check [name=command]", `curl -sS -o /dev/null -w '%{http_code}' "$URL"`)
	j.fill("#set-check [name=present]", "^200$")
	j.fill("#set-check [name=gone]", "^404$")
	j.inspect("check")
	j.click("#set-check button", "Save")
	j.see("#check", "The team's check")
	j.inspect("checked")
}

func (j *job) triageMany() {
	j.visit(j.home + "/findings?severity=low")
	j.see("#list .asset", "/basket/view")
	j.click("thead .tick", "")
	j.choose("#ticked [name=status]", "false_positive")
	j.inspect("triage")
	j.click("button", "Triage the ticked")
	j.see("#notices", "3 findings changed")
	j.see("#list", "Nothing matches")
}

func (j *job) retest() {
	j.mended.Store(true)
	j.visit(j.home + "/findings?text=customers")
	j.click("tbody .tick", "")
	j.click("button", "Retest the ticked")
	j.see("#state", "done")
	j.see("#list .badge", "fixed")
	j.inspect("retest")
	j.tour("quay", j.home, "/retests")

	// The report is to have a finding that stands.
	j.click("td a", "")
	j.click("td a", "customers")
	j.choose("#triage [name=status]", "confirmed")
	j.click("#triage button", "Save")
	j.see("#status", "confirmed")
}

func (j *job) lookAtHost() {
	j.click("h1 + p a", shop)
	for selector, text := range map[string]string{
		"#found": "customers", "#services": "80/tcp", "#coverage": "80", "#flows": "80/tcp", "#requests": "/backup.sql", "#health": shop + ":80",
	} {
		j.see(selector, text)
	}
	j.inspect("host")
	j.see("#requests", "tester")
	j.tour("quay", j.home, "/requests", "/health", "/coverage/tried", "/runs")
}

func (j *job) answerClient() {
	j.click("nav a", "Stop links")
	j.see("#list", "No links")
	j.inspect("no-links")
	j.click("button", "Make a link")
	j.fill("#add [name=holder]", "the night shift")
	j.click("#add button", "Make")
	j.see("#notices .secret", "/stop/")
	j.see("#list", "the night shift")
	j.inspect("links")
	j.click("#notices button", "Close")

	j.click("nav a", "Was that you?")
	j.click(".tabs a", "A log")
	j.see("#log", "")
	j.inspect("no-log")
	j.upload("#log [name=file]", j.stack.File(j.t, "access.log", <-j.served+`192.0.2.99 - - [11/Jan/2021:08:00:00 +0000] "GET /<b> HTTP/1.1" 404 9`+"\n"))
	j.click("#log button", "Search")
	j.see("#matches", "tester")
	j.see("#lines tr:first-child .badge", "yes")
	j.see("#lines tr:last-child .badge", "no")
	j.inspect("log")
}

func (j *job) issue() {
	j.visit(j.home + "/reports")
	j.fill("#texts [name=summary]", "The customers' records lie open.")
	j.click("#issue button", "Issue the report")
	j.see("#issue .refusal", "not saved")
	j.click("#texts button", "Save and preview")
	j.until(`document.querySelector("iframe")`)
	j.inspect("preview")
	j.visit(evaluate[string](j.browser, `document.querySelector("iframe").src`))
	j.see("p", "records lie open")
	j.inspect("draft") // by itself, since nothing can look into the frame
	j.visit(j.home + "/reports/preview")
	j.click("a", "Edit or issue it")
	j.click("#issue button", "Issue the report")
	j.click("#issued a", "docx")
	j.inspect("issued")
	report, err := zip.OpenReader(j.saved("quay-report-1.docx"))
	j.check(err)
	defer report.Close()
	document, err := fs.ReadFile(report, "word/document.xml")
	j.check(err)
	for _, words := range []string{"records lie open", "A backup of the customers is served", "The dump", "SOW-115"} {
		if !strings.Contains(string(document), words) {
			j.t.Errorf("the issued report lacks %q", words)
		}
	}
}

func (j *job) purge() {
	j.click("nav a", "Report and evidence")
	j.click("a", "Purge")
	j.fill("[name=confirm]", "quay")
	j.inspect("purge")
	j.click("button", "Purge for good")
	j.see("#purged", "quay is purged")
	j.inspect("purged")
}
