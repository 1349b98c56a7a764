//go:build linux

package console_test

import (
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
	"engage/web/client"
)

// A team is two people, each with a browser, on a server that stands behind nginx.
type team struct {
	*journey
	t         *testing.T
	colleague *browser
	db        *lab.Cluster
	// dir holds nginx's files, and trusted its certificate.
	dir     string
	trusted *x509.CertPool
	api     *client.Client
	vm      string
	// watched is a service of the host frail.
	watched net.Listener
}

const (
	frail     = "203.0.113.40"
	pierScope = "name: pier\nauthorization: {reference: SOW-116}\nuplink: lab\ntargets:\n  - 203.0.113.0/27\n"
)

func TestTeamBehindNginx(t *testing.T) {
	lab.NeedRoot(t)
	machine := lab.NewNamespace(t)
	machine.Run(t, "ip", "address", "add", front+"/32", "dev", "lo")
	m := &team{journey: &journey{site: rig.NewSite(t), stack: rig.New(t, machine), machine: machine}, t: t, db: lab.NewCluster(t), dir: lab.TempDir(t)}
	t.Cleanup(func() { m.stack.Env = nil }) // for `engage down`
	m.stack.Must(t, "uplink", "add", "lab", "--namespace", m.site.Path())
	flags, site := m.manual()
	trust := m.startNginx(site)
	m.browser, m.colleague = newBrowser(t, machine, trust), newBrowser(t, machine, trust)
	m.walk([]step{
		{"a bare proxy", m.bareProxy}, {"the manual's proxy", func() { m.begin(flags) }}, {"empty pages", m.emptyPages}, {"give roles", m.giveRoles},
		{"amend together", m.amendTogether}, {"wait", m.wait}, {"queue", m.queue}, {"pass through", m.passThrough}, {"shut a host", m.shutHost},
		{"search", m.search}, {"lower a role", m.lowerRole}, {"disable an admin", m.disableAdmin}, {"expire", m.expire},
	})
}

func (b *browser) signInAs(base, user, password string) {
	b.visit(base + "/signin")
	b.fill("[name=user]", user)
	b.fill("[name=password]", password)
	b.click("button", "Sign in")
}

func (m *team) addUser(name, role, in string) {
	m.click("button", "Add a user")
	m.fill("#add [name=user]", name)
	m.choose("#add [name=sign_in]", "password")
	m.fill("#add [name=password]", password)
	m.choose("#add [name=role]", role)
	m.choose("#add [name=engagement]", in)
	m.click("#add button", "Add")
	m.see("td", strings.ToLower(name))
}

func (m *team) begin(flags []string) {
	hangs := m.machine.Listen(m.t, "127.0.0.1:0")
	m.serve("https://"+front, append(flags, "--oidc-issuer", "http://"+hangs.Addr().String(), "--oidc-client-id", "engage")...)
	m.home = m.base + "/engagements/pier"
	m.followLink()
	m.see("#sessions", front)

	m.colleague.visit(m.base + "/signin")
	asked := time.Now()
	evaluate[bool](m.colleague, `document.querySelector("a.button").click(); true`)

	worker := m.stack.Start(m.t, m.stack.Command("worker", "--capacity", "1", "--join", m.stack.Must(m.t, "worker", "add", "scanner")))
	m.t.Cleanup(func() {
		worker.Interrupt(m.t)
		worker.Wait(m.t)
	})
	m.tour("empty-server", m.base, "/users", "/tokens")
	m.stack.Must(m.t, "start", m.stack.File(m.t, "pier.yaml", pierScope))

	m.colleague.refused("Your provider did not sign you in")
	m.t.Logf("a provider that hangs was given up within %.0f s", time.Since(asked).Seconds())
	if time.Since(asked) > 55*time.Second {
		m.t.Error("that is too long")
	}
}

func (m *team) emptyPages() {
	m.tour("empty", m.home, "/health", "/sources", "/secrets", "/vms", "/approvals", "/retests", "/requests", "/findings", "/hosts/203.0.113.20", "/roles", "/reports", "/reports/preview")
	m.visit(m.home + "/health")
	m.lacks("button", "Check them now")
	m.visit(m.home + "/runs")
	m.lacks("#stages", "")
	m.click("button", "Run the plan")
	m.click("#plan button", "Queue it")
	m.refused("has no plan")
}

func (m *team) giveRoles() {
	m.visit(m.base + "/users")
	m.addUser("O'Brien", "admin", "*")
	m.addUser("राहुल", "admin", "pier")
	m.addUser("client", "viewer", "*")

	lead := m.colleague
	lead.signInAs(m.base, "राहुल", password)
	lead.click("td a", "pier")
	lead.click("nav a", "Roles")
	for _, said := range []string{"client is now operator in pier", "Nothing changed"} {
		lead.fill("[name=user]", "client")
		lead.choose("[name=role]", "operator")
		lead.click("button", "Set")
		lead.see("#notices", said)
	}
	lead.inspect("roles")
}

func (m *team) amendTogether() {
	mine, theirs := pierScope+"  - {host: "+frail+", watch: [443]}\n", "exclude: ["+rig.Excluded+"]\n"
	m.visit(m.home + "/amend")
	m.colleague.visit(m.home + "/amend")
	m.colleague.fill("#scope", pierScope+theirs)
	m.colleague.see("#difference", rig.Excluded)
	m.colleague.click("#signoff button", "Put in force")
	m.colleague.see("#notices", "Revision 2 is in force")

	m.fill("#scope", mine)
	m.see("#difference", frail)
	m.see("#outdated", "amended since you began")
	m.click("#signoff button", "Put in force")
	m.refused(rig.Excluded)
	m.inspect("crossed-amendment")
	if r := m.stack.Try(m.t, "amend", "pier", m.stack.File(m.t, "mine.yaml", mine)); r.Status == 0 || !strings.Contains(r.Stderr, rig.Excluded) {
		m.t.Errorf("the command line undid the colleague's exclusion, or did not show it: %s", r)
	}

	m.watched = m.site.DMZ.Listen(m.t, frail+":443")
	go serveNothing(m.watched)
	m.abandon(evaluate[string](m.browser, `document.querySelector("#outdated a").href`))
	m.see("#scope", theirs)
	m.fill("#scope", mine+theirs)
	m.see("#difference", frail)
	m.lacks("#outdated", "")
	m.click("#signoff button", "Put in force")
	m.see("#notices", "Revision 3 is in force")
}

func serveNothing(l net.Listener) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		conn.Close()
	}
}

// wait sees a run say why it does not get on.
func (m *team) wait() {
	rig.Eventually(m.t, "the worker", func() bool {
		workers, err := m.api.Workers(m.t.Context())
		return err == nil && workers[0].Online
	})
	vms, err := m.api.CreateVMs(m.t.Context(), "pier", engagement.VMRequest{Name: "bench"})
	m.check(err)
	m.vm = vms[0].ID
	m.visit(m.home + "/vms")
	m.see("main .badge", "running")
	m.startRun(m.vm, "sleep 3600")
	m.see("#state", "running")
	m.colleague.click("#bar button", "Pause")
	m.see("main", "held by the pause")
	m.colleague.click("#bar button", "Resume")
	m.until(`!document.querySelector("main").textContent.includes("held by the pause")`)
}

// queue sees runs say why they have not begun. The worker has room for one VM, and that is taken.
func (m *team) queue() {
	m.startRun("", "echo next")
	m.see("#state .badge", "queued")
	m.see("#state", "waits for a worker")
	m.inspect("queued")
	m.colleague.click("nav a", "Runs")
	m.colleague.see("#list tbody tr:first-child", "waits for a worker")
	m.click("button", "Cancel")
	m.colleague.see("#list tbody tr:first-child", "cancelled")
	m.colleague.lacks("#list", "waits for")

	window := time.Now().AddDate(0, 0, 7).Format("window: {start: 2006-01-02, end: 2006-01-02, timezone: UTC}\n")
	m.stack.Must(m.t, "start", "--detach", m.stack.File(m.t, "later.yaml", strings.Replace(pierScope, "pier", "later", 1)+window+"plan: [{nmap: {}}]\n"))
	m.visit(m.base + "/engagements/later/runs")
	m.see("#bar .badge", "window closed")
	m.see("#list .badge", "queued")
	m.see("#list", "waits for the window")
	m.inspect("window-closed")
}

func (m *team) shutHost() {
	m.visit(m.home + "/health")
	m.see("#list", frail+":443")
	m.watched.Close()
	m.colleague.see("#alarms", "1 host shut") // on whatever page is open
	m.colleague.inspect("shut-banner")
	m.colleague.click("#alarms a", "Look into it")
	m.colleague.see("#shutdown-0", "refuses connections")
	m.colleague.inspect("shut")

	go serveNothing(m.site.DMZ.Listen(m.t, frail+":443"))
	if r := m.stack.Try(m.t, "scope", "explain", "pier", frail+":443/tcp"); r.Status != 1 {
		m.t.Errorf("the host is not shut: %s", r)
	}
	m.colleague.fill("#shutdown-0 [name=reason]", "The client has restarted it.")
	m.colleague.click("button", "Open it again")
	m.colleague.see("#notices", frail+" is open again")
	m.see("#shutdown-0", "by राहुल: The client has restarted it.")
	m.lacks("#alarms p", "")
	m.inspect("reopened")
	conn, err := m.api.Dial(m.t.Context(), m.vm, frail+":443")
	m.check(err)
	conn.Close()
}

func (m *team) search() {
	for i := range 51 {
		_, err := m.api.CreateToken(m.t.Context(), engagement.TokenRequest{Name: fmt.Sprint("crawler ", i), Role: engagement.Agent, Engagement: "pier"})
		m.check(err)
	}
	m.stack.Must(m.t, "token", "create", "pier", "--role", "viewer", "--holder", "dashboard")
	for _, path := range []string{"/tokens", "/audit"} {
		m.visit(m.home + path)
		m.filter("CRAWLER")
		m.see("td", "crawler 50")
		m.lacks("td", "dashboard")
		m.click(".pager a", "Next page")
		m.see("td", "crawler 0")
		m.lacks("tbody tr:nth-child(2)", "")
	}
	m.visit(m.home + "/vms?all=1")
	m.filter("Bench")
	m.see("td", m.vm)
	m.see(".tabs [aria-current]", "All")
	m.filter("no such VM")
	m.see("#list", "Nothing matches")
	m.inspect("no-match")
}

// makeKeys has the colleague make an admin's token on the page that is open, and a sign-in link with that.
func (m *team) makeKeys(holder, in string) (token, link string) {
	admin := m.colleague
	admin.click("button", "Make a token")
	admin.fill("#add [name=holder]", holder)
	admin.choose("#add [name=role]", "admin")
	admin.choose("#add [name=engagement]", in)
	admin.click("#add button", "Make")
	admin.see("#notices .secret", "engage_")
	token = evaluate[string](admin, `document.querySelector("#notices .secret").textContent`)
	admin.click("#notices button", "Close")
	made := m.tryWith(token, "console")
	if made.Status != 0 {
		m.t.Fatal(made)
	}
	return token, strings.TrimSpace(made.Stdout)
}

func (m *team) tryWith(token string, args ...string) rig.Result {
	cmd := m.stack.Command(args...)
	cmd.Env = append(cmd.Env, "ENGAGE_TOKEN="+token)
	return m.stack.Start(m.t, cmd).Wait(m.t)
}

// checkEnded has the colleague try what makeKeys made.
func (m *team) checkEnded(token, link string) {
	m.colleague.visit(link)
	m.colleague.see(".notice.bad", "This token was revoked")
	m.colleague.complaints() // of each refusal
	if r := m.tryWith(token, "status", "pier"); r.Status == 0 || !strings.Contains(r.Stderr, "revoked") {
		m.t.Errorf("the token is not refused as revoked: %s", r)
	}
}

// lowerRole makes an operator of the engagement's admin, who stays signed in.
func (m *team) lowerRole() {
	lead := m.colleague
	lead.click("nav a", "Tokens")
	token, link := m.makeKeys("spare", "pier")
	lead.visit(m.home)

	m.visit(m.home + "/roles")
	m.fill("[name=user]", "राहुल")
	m.choose("[name=role]", "operator")
	m.click("button", "Set")
	m.see("#notices", "is now operator in pier")
	m.visit(m.home + "/tokens?text=spare")
	m.see("td .badge", "revoked")

	m.checkEnded(token, link)
	lead.visit(m.home)
	lead.see("#bar button", "Pause")
	lead.lacks("nav a", "Tokens")
}

// disableAdmin has O'Brien, the only admin of the whole server, make a token and a link first.
func (m *team) disableAdmin() {
	admin := m.colleague
	admin.click("aside a", "राहुल")
	admin.click("button", "Sign out")
	admin.see("h1", "Sign in")
	admin.signInAs(m.base, "O'Brien", password)
	admin.click("nav a", "Users")
	admin.filter("O'Brien")
	admin.lacks("td", "राहुल")
	admin.click("td button", "Disable")
	admin.refused("no admin")

	admin.visit(m.base + "/tokens")
	token, link := m.makeKeys("laptop", "*")
	admin.click("aside a", "brien")
	admin.see("td", "laptop")
	admin.inspect("own-tokens")

	m.visit(m.base + "/users?text=brien")
	m.click("td button", "Disable")
	m.see("td .badge", "disabled")
	admin.see("#connection", "Your session has ended")
	m.checkEnded(token, link)
}

// expire moves the ends of things into the past, in the server's database.
func (m *team) expire() {
	m.db.SQL(m.t, `UPDATE tokens SET expires = now() WHERE name = 'dashboard'`)
	m.visit(m.base + "/tokens?text=dashboard")
	m.see("td .badge", "expired")
	for range 5 {
		m.colleague.signInAs(m.base, "client", "a wrong password")
		m.colleague.refused("is wrong")
	}
	m.visit(m.base + "/users")
	m.see("td .badge", "locked out")
	m.inspect("users")

	link := m.stack.Must(m.t, "console")
	m.db.SQL(m.t, `UPDATE sessions SET expires = expires - interval '10 minutes' WHERE link`)
	m.colleague.visit(link)
	m.colleague.refused("was used or has expired")

	m.db.SQL(m.t, `UPDATE sessions SET expires = expires - interval '12 hours'`)
	m.see("#connection", "Your session has ended")
	m.visit(m.home)
	m.see("h1", "Sign in")
}
