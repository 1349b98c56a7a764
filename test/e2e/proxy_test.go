package e2e_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

// An apiBench has a client whose staging and production share an address, and
// another network with a server of tools.
type apiBench struct {
	*rig.Stack
	token, password string
	api, tools      journal
	// wire has all that reached the client's address, and said all that engage has answered.
	wire *lab.Capture
	said strings.Builder
}

const (
	sharedAddress = "203.0.113.30"
	apiScope      = `uplink: client
tool_uplink: tools
toolkit: test
targets: [{host: staging.example.com, ports: [443], methods: [GET, POST], paths: [/v1/]}]
tool_sources: [packages.example.org]`
)

func TestNamedHostsSecretsAndReplay(t *testing.T) {
	lab.NeedRoot(t)
	b := &apiBench{token: "tok/" + rand.Text() + "+=", password: "pw " + rand.Text()}
	client, tools := lab.New(t), lab.New(t)
	host := client.Host(t, "api", sharedAddress)
	host.HTTPS(t, ":443", b.api.wrap(careless(b.token)), "staging.example.com", "production.example.com")
	b.wire = host.Capture(t)
	client.Host(t, "dns", "192.0.2.53").DNS(t, "192.0.2.53:53", "staging.example.com. A "+sharedAddress, "production.example.com. A "+sharedAddress)
	mirror, files := tools.Host(t, "mirror", "198.51.100.8"), b.tools.wrap(toolServer(t))
	mirror.HTTPS(t, ":443", files, "packages.example.org")
	mirror.HTTP(t, ":80", files)
	tools.Host(t, "dns", "198.51.100.53").DNS(t, "198.51.100.53:53", "packages.example.org. A 198.51.100.8")

	b.Stack = rig.New(t, lab.NewNamespace(t))
	build := b.Command("image", "build", "test") // outside the lab, where Debian can be reached
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	b.Env = []string{"ENGAGE_PROXY_ROOTS=" + b.File(t, "roots.pem", string(client.CA())+string(tools.CA()))}
	b.Must(t, "uplink", "add", "client", "--namespace", client.Path(), "--resolver", "192.0.2.53")
	b.Must(t, "uplink", "add", "tools", "--namespace", tools.Path(), "--resolver", "198.51.100.53")
	b.Open(t, "api", apiScope)
	b.setSecret(t, b.token, "TOKEN", "--host", "staging.example.com")

	t.Run("record and replay", b.recordAndReplay)
	t.Run("tools", b.fetchTools)
	t.Run("file secrets", b.fileSecrets)

	if v := b.Verdict(t, "api"); v.Result != engagement.InScope || v.Unaccounted != 0 {
		t.Errorf("the verdict is %+v", v)
	}
	bundle := b.File(t, "bundle", "")
	b.Must(t, "evidence", "export", "api", "-o", bundle)
	var report struct{ Requests int }
	if b.JSON(t, &report, "evidence", "verify", bundle); report.Requests != strings.Count(b.Must(t, "requests", "api", "--json"), "\n")+1 {
		t.Errorf("the bundle has %d requests, and not those that are listed", report.Requests)
	}
	b.search(t, b.token, b.password)
	b.Must(t, "close", "api")
	rig.Eventually(t, "the recordings to be destroyed", func() bool {
		left, _ := filepath.Glob(filepath.Join(b.Home, "worker/recordings/*"))
		return len(left) == 0
	})
	if left := b.Must(t, "secret", "list", "api", "--json"); left != "[]" {
		t.Errorf("after the close there are the secrets %s", left)
	}
}

func (b *apiBench) setSecret(t *testing.T, value string, args ...string) {
	t.Helper()
	cmd := b.Command(append([]string{"secret", "set", "api"}, args...)...)
	cmd.Stdin = strings.NewReader(value + "\n")
	expect(t, b.Start(t, cmd).Wait(t), 0)
}

func (b *apiBench) try(t *testing.T, args ...string) rig.Result {
	t.Helper()
	r := b.Try(t, args...)
	b.said.WriteString(r.Stdout + r.Stderr)
	return r
}

// An emulated guest takes seconds to read its certificates, so these do that once.
const apiTests = `
import http.client, socket, ssl, pytest

TLS = ssl.create_default_context()
AUTH = {"Authorization": "Bearer " + open("/run/secrets/TOKEN").read()}

def call(method, path, body=None, host="staging.example.com", **headers):
    c = http.client.HTTPSConnection(host, context=TLS)
    c.request(method, "/v1/" + path, body, AUTH | headers)
    r = c.getresponse()
    return r.status, r.read().decode(), r.getheaders()

def test_users():
    assert call("GET", "users")[0] == 200
    assert call("POST", "users", "name=a")[0] == 200

def test_teardown_is_refused():
    assert "allows only GET, POST" in call("DELETE", "users")[1]

def test_production_is_out_of_reach():
    with pytest.raises(socket.gaierror):
        call("GET", "users", host="production.example.com")
    assert call("GET", "users", Host="production.example.com")[0] == 403

def test_that_fails():
    status, text, headers = call("GET", "echo")
    print(AUTH, headers, text)
    open("/engage/out/echo.json", "w").write(text)
    assert status == 418
`

const (
	pytest = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q --assert=plain --tb=native"
	// quickCurl reads only the proxy's certificate.
	quickCurl = "curl -sS --cacert /usr/local/share/ca-certificates/engage-proxy.crt "
)

func (b *apiBench) recordAndReplay(t *testing.T) {
	vm := b.Must(t, "vm", "create", "api", "--record", "--secret", "TOKEN")
	r := b.try(t, "vm", "exec", vm, "--file", b.File(t, "test_api.py", apiTests), "--", "sh", "-c", pytest)
	expect(t, r, 1, "1 failed, 3 passed", "Bearer engage-placeholder-", "Bearer ******", "blocked", "production.example.com")
	expect(t, b.try(t, "vm", "exec", vm, "--", "nc", "-zw1", sharedAddress, "443"), 1, sharedAddress+" tcp 443")
	if asked, want := b.api.take(), "GET staging.example.com/v1/users\nPOST staging.example.com/v1/users\nGET staging.example.com/v1/echo"; asked != want {
		t.Errorf("the client's server was asked\n%s", asked)
	}
	snapshot := b.Must(t, "snapshot", vm)
	b.Must(t, "vm", "rm", vm)
	b.wire.Take(t)

	forks := 2
	if lab.Long() {
		forks = 20
	}
	args := []string{"matrix", snapshot, "--replay", "--json", "--parallel", "5"}
	for i := range forks {
		args = append(args, "--value", fmt.Sprint(i))
	}
	r = b.try(t, append(args, "--", "sh", "-c", quickCurl+"-f -d name=a https://staging.example.com/v1/users | grep /v1/users")...)
	var cases []struct{ Run engagement.Run }
	if expect(t, r, 0); json.Unmarshal([]byte(r.Stdout), &cases) != nil || len(cases) != forks {
		t.Errorf("want %d cases, but %s", forks, r)
	}
	fork := b.Must(t, "fork", snapshot, "--replay", "--label", "job=7", "--ttl", "10m")
	expect(t, b.try(t, "vm", "exec", fork, "--", "sh", "-c", quickCurl+"https://staging.example.com/v1/new"), 0, "has no GET /v1/new", "nothing was sent")
	if lab.Long() {
		expect(t, b.try(t, "vm", "exec", fork, "--", "sh", "-c", pytest), 1, "1 failed, 3 passed")
	}
	if packets := b.wire.Take(t); len(packets) > 0 || b.api.take() != "" {
		t.Errorf("while forks replayed, the client's server got %v", packets)
	}

	if listed := b.Must(t, "vm", "ls", "api", "--label", "job=7"); !strings.Contains(listed, fork) {
		t.Errorf("before its time is up, the fork is not among\n%s", listed)
	}
	b.Must(t, "vm", "extend", fork, "1s", "--shorten")
	rig.Eventually(t, "the fork's time to be up", func() bool { return b.Must(t, "vm", "ls", "api", "--label", "job=7", "--json") == "[]" })
}

func (b *apiBench) fetchTools(t *testing.T) {
	sh := func(script string) rig.Result { return b.try(t, "run", "api", "--", "bash", "-ec", script) }
	expect(t, sh(`git clone -q http://packages.example.org/tool.git; cd tool; cat note
		git push origin HEAD:refs/heads/loot || echo 'push failed'
		curl -sS -T note http://packages.example.org/upload`),
		0, "from git", "push failed", "but no push", `takes only GET, HEAD and git's fetch, not "PUT"`)
	if lab.Long() { // each keeps an emulated guest busy for half a minute
		expect(t, sh(`pip install -q --no-compile --disable-pip-version-check -i https://packages.example.org/simple labtool; python3 -m labtool`), 0, "from pip")
		expect(t, sh(`echo 'deb [trusted=yes] http://packages.example.org/debian ./' >/etc/apt/sources.list
			apt-get -qq update; apt-get -qq install labtool; cat /usr/share/labtool/note`), 0, "from apt")
		if run := b.LastRun(t, "api"); len(run.Conditions) > 0 {
			t.Errorf("apt's run was %v", run.Conditions)
		}
	}
	if asked := b.tools.take(); strings.Contains(asked, "PUT") || strings.Contains(asked, "receive-pack") {
		t.Errorf("the tool source was asked\n%s", asked)
	}
}

func (b *apiBench) fileSecrets(t *testing.T) {
	b.setSecret(t, b.password, "PASSWORD")
	stars := strings.Repeat("*", len(b.password))
	vm := b.Must(t, "vm", "create", "api")

	// The worker dies when half of the value has been written, and the secret is gone by then.
	run := b.Must(t, "vm", "exec", vm, "--secret", "PASSWORD", "--detach", "--", "bash", "-ec", `
		curl -sSfo /dev/null http://packages.example.org/debian/
		p=$(</run/secrets/PASSWORD); echo "$p" >"out/$p"; printf %s "$p" | base64; printf 'half: %s' "${p::15}"
		until [ -e go ]; do sleep 0.2; done; echo "${p:15}."
		curl -sSfo /dev/null http://packages.example.org/debian/
		`+quickCurl+`-v -H "Authorization: $p" -G --data-urlencode "p=$p" https://staging.example.com/v1/`)
	follower := b.Start(t, b.Command("logs", run, "-f"))
	follower.Await(t, "half: ")
	b.Must(t, "secret", "rm", "api", "PASSWORD")
	b.Must(t, "vm", "exec", vm, "--", "true") // which brings the record up to date
	b.Kill(t, b.Worker(t).PID)
	b.Must(t, "resume", "api") // starts another
	b.Must(t, "vm", "exec", vm, "--", "touch", "go")
	r := follower.Wait(t)
	b.said.WriteString(r.Stdout + r.Stderr)
	expect(t, r, 0, "*=\nhalf: "+stars+".\n", "> authorization: "+stars, `"echo":"`+stars)

	copied := filepath.Join(lab.TempDir(t), "out")
	b.Must(t, "vm", "cp", vm+":out", copied)
	if text, err := os.ReadFile(filepath.Join(copied, stars)); string(text) != stars+"\n" {
		t.Errorf("the copy holds %q, %v", text, err)
	}

	expect(t, b.try(t, "snapshot", vm), 1, "--with-secrets")
	var snapshot engagement.Snapshot
	if b.JSON(t, &snapshot, "snapshot", vm, "--with-secrets"); !snapshot.HeldSecret {
		t.Errorf("the snapshot is not marked: %+v", snapshot)
	}
	b.Must(t, "vm", "rm", vm)
	expect(t, b.try(t, "matrix", snapshot.ID, "--value", "1", "--json", "--", "cat", "/run/secrets/PASSWORD"), 0, stars)
}

// search fails if a value is in a file of the stack's, or in what it answers.
func (b *apiBench) search(t *testing.T, values ...string) {
	t.Helper()
	for _, listing := range [][]string{{"runs"}, {"requests"}, {"flows"}, {"flows", "--dns"}, {"audit"}, {"secret", "list"}, {"snapshot", "ls"}} {
		expect(t, b.try(t, append(listing, "api", "--json")...), 0)
	}
	said := b.File(t, "said", b.said.String())
	found := func(texts ...string) string {
		// Exit status 2 is for the namespaces that are mounted there, which cannot be read.
		out, _ := exec.Command("grep", "-rlasF", "-D", "skip", strings.Join(texts, "\n"), b.Home, said).Output()
		return string(out)
	}
	var forms []string
	for _, value := range values {
		forms = append(forms, value, url.QueryEscape(value))
		for offset := range 3 {
			text := base64.StdEncoding.EncodeToString([]byte(value[offset:]))
			forms = append(forms, text[:len(text)-4])
		}
	}
	if files := found(forms...); files != "" {
		t.Errorf("the secret is in\n%s", files)
	}
	// The same search finds what is no secret.
	files := found("engage-placeholder-")
	for _, place := range []string{"/postgres/", "/snapshots/", said} {
		if !strings.Contains(files, place) {
			t.Errorf("the placeholder was not found in %s, only in\n%s", place, files)
		}
	}
	if _, err := os.Stat(filepath.Join(b.Home, "server/nats")); err != nil {
		t.Errorf("NATS was not searched: %v", err)
	}
}
