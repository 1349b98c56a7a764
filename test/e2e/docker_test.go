package e2e_test

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"engage/engagement"
	made "engage/images/oci/ocitest"
	"engage/test/lab"
	"engage/test/rig"
)

// An engine is a running `engage docker`, called as Docker's own clients do.
type engine struct {
	*rig.Process
	socket string
	http   *http.Client
}

// serveDocker starts a socket for the engagement box, with an agent's token.
func (b bench) serveDocker(t *testing.T, budget engagement.Budget, flags ...string) engine {
	token, err := b.Client(t, "").CreateToken(t.Context(), engagement.TokenRequest{Role: engagement.Agent, Engagement: "box", Budget: budget})
	if err != nil {
		t.Fatal(err)
	}
	e := engine{socket: filepath.Join(lab.TempDir(t), "d.sock")}
	cmd := b.Command(append([]string{"docker", "box", "--socket", e.socket}, flags...)...)
	cmd.Env = append(cmd.Env, "ENGAGE_TOKEN="+token.Secret)
	e.Process = b.Start(t, cmd)
	e.Await(t, "unix://"+e.socket)
	e.http = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", e.socket) }}}
	return e
}

// open makes a call, such as "GET /info", and fails unless it gets the status.
func (e engine) open(t *testing.T, status int, call, body string) io.ReadCloser {
	t.Helper()
	method, path, _ := strings.Cut(call, " ")
	req, err := http.NewRequestWithContext(t.Context(), method, "http://docker/v1.44"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if status == http.StatusSwitchingProtocols {
		req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"tcp"}}
	}
	resp, err := e.http.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	if resp.StatusCode != status {
		t.Fatalf("%s %.200s: %s, want %d: %s", call, body, resp.Status, status, readAll(t, resp.Body))
	}
	return resp.Body
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	data, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func decoded[T any](t *testing.T, r io.Reader) (v T) {
	t.Helper()
	if err := json.NewDecoder(r).Decode(&v); err != nil {
		t.Fatal(err)
	}
	return v
}

// both returns a multiplexed stream as "STDOUT|STDERR".
func both(t *testing.T, r io.Reader) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if _, err := stdcopy.StdCopy(&stdout, &stderr, r); err != nil {
		t.Fatal(err)
	}
	return stdout.String() + "|" + stderr.String()
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// exec starts an exec with these further settings, and returns its ID and its stream.
func (e engine) exec(t *testing.T, name, script, settings string) (string, io.ReadWriter) {
	t.Helper()
	body := fmt.Sprintf(`{%s "AttachStdout": true, "AttachStderr": true, "Cmd": ["sh", "-c", %q]}`, settings, script)
	id := decoded[struct{ ID string }](t, e.open(t, 201, "POST /containers/"+name+"/exec", body)).ID
	return id, e.open(t, 101, "POST /exec/"+id+"/start", fmt.Sprintf(`{"Tty": %t}`, strings.Contains(settings, "Tty"))).(io.ReadWriter)
}

func (e engine) sh(t *testing.T, name, script string) string {
	t.Helper()
	_, stream := e.exec(t, name, script, "")
	return both(t, stream)
}

func (e engine) inspect(t *testing.T, name string) container.InspectResponse {
	t.Helper()
	return decoded[container.InspectResponse](t, e.open(t, 200, "GET /containers/"+name+"/json", ""))
}

func (e engine) names(t *testing.T, query string) (names string) {
	t.Helper()
	for _, c := range decoded[[]container.Summary](t, e.open(t, 200, "GET /containers/json?"+query, "")) {
		names += c.Names[0]
	}
	return names
}

// archive returns "NAME=TEXT" for each entry of a path's archive.
func (e engine) archive(t *testing.T, name, path string) string {
	t.Helper()
	var entries []string
	archive := tar.NewReader(strings.NewReader(readAll(t, e.open(t, 200, "GET /containers/"+name+"/archive?path="+path, ""))))
	for h, err := archive.Next(); err == nil; h, err = archive.Next() {
		entries = append(entries, h.Name+"="+readAll(t, archive))
	}
	return strings.Join(entries, " ")
}

func TestContainers(t *testing.T) {
	b := onNamespaceUplink(t)
	digest := b.importTool(t)
	b.Open(t, "box", b.via()+"targets: ["+rig.Web+"]\nlimits: {packets_per_second: 2000}")
	t.Run("an imported image is a toolkit", func(t *testing.T) { b.testImportedToolkit(t, digest) })

	folder, private := t.TempDir(), b.File(t, "private", "private")
	if os.WriteFile(filepath.Join(folder, "page"), []byte("served"), 0o644) != nil || os.Symlink(private, filepath.Join(folder, "link")) != nil || os.Chmod(folder, 0o755) != nil {
		t.Fatal("cannot fill the folder")
	}
	e := b.serveDocker(t, engagement.Budget{VMs: 2}, "--folder", folder)
	t.Run("nothing of the host is given", func(t *testing.T) { e.testRefusals(t, folder, private) })
	t.Run("a container runs to its end", e.testRun)

	e.open(t, 201, "POST /containers/create?name=kept", fmt.Sprintf(`{"Image": "tool", "Cmd": ["sh", "-c", "trap 'echo bye; exit 3' TERM; httpd -p 8080 -h /site; echo up; while :; do sleep 1; done 2>&-"],
		"Env": ["FROM=container"], "Labels": {"team": "red"}, "HostConfig": {"Privileged": true, "Binds": [%q], "PortBindings": {"8080/tcp": [{}]}}}`, folder+":/site"))
	t.Run("a container stays", func(t *testing.T) { b.testKeptContainer(t, e) })

	t.Run("the token's budget holds, and the socket's end removes every container", func(t *testing.T) {
		e.open(t, 201, "POST /containers/create?name=second", `{"Image": "tool"}`)
		if got := readAll(t, e.open(t, 429, "POST /containers/create", `{"Image": "tool"}`)); !strings.Contains(got, "budget") {
			t.Error(got)
		}
		e.Interrupt(t)
		if r := e.Wait(t); r.Status != 0 || !strings.Contains(r.Stderr, "blocked") || !strings.Contains(r.Stderr, rig.Decoy) {
			t.Error(r)
		}
		var vms []engagement.VM
		if b.JSON(t, &vms, "vm", "list", "box"); len(vms) > 0 {
			t.Errorf("these are left: %+v", vms)
		}
	})
	t.Run("a published image reaches another worker", func(t *testing.T) { b.testPublish(t, digest) })
	b.checkProof(t, "box")
}

func (e engine) testRefusals(t *testing.T, folder, private string) {
	if info, err := os.Stat(e.socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket: %v, %v", info, err)
	}
	host := func(settings string) string { return `{"Image": "tool", "HostConfig": {` + settings + `}}` }
	bind := func(source string) string { return host(fmt.Sprintf(`"Binds": [%q]`, source+":/x")) }
	const create = "POST /containers/create"
	for _, c := range []struct {
		status           int
		call, body, want string
	}{
		{403, create, host(`"NetworkMode": "host"`), "Leave --network out"},
		{403, create, host(`"NetworkMode": "none"`), "--target"},
		{403, create, host(`"PidMode": "host"`), "shares no namespace"},
		{403, create, host(`"NetworkMode": "container:a"`), "docker exec"},
		{403, create, host(`"Devices": [{"PathOnHost": "/dev/null"}]`), "Leave --device"},
		{403, create, bind(e.socket), "way out of the scope"},
		{403, create, bind(private), "--folder"},
		{403, create, bind(folder + "/.."), "--folder"},
		{403, create, bind(folder + "-other"), "--folder"},
		{400, create, bind(folder + "/link"), "escapes"},
		{403, create, host(fmt.Sprintf(`"Mounts": [{"Type": "bind", "Source": %q, "Target": "/x"}]`, private)), "--folder"},
		{403, "POST /volumes/create", fmt.Sprintf(`{"DriverOpts": {"o": "bind", "device": %q}}`, folder), "docker cp"},
		{403, "POST /networks/create", `{"Name": "lan", "Driver": "macvlan"}`, "no other driver"},
		{400, create, host(`"PortBindings": {"53/udp": [{}]}`), "TCP"},
		{400, create, `{"Image": `, "invalid JSON"},
		{400, create, `null`, "needs an image"},
		{404, create, `{"Image": "unknown"}`, "No such image"},
		{404, "POST /images/create?fromImage=unknown&tag=1", "", "engage image import NAME unknown:1"},
		{400, `GET /containers/json?filters={"before":["a"]}`, "", "invalid filter"},
		{501, "POST /build", "", "does not offer"},
	} {
		if got := decoded[struct{ Message string }](t, e.open(t, c.status, c.call, c.body)).Message; !strings.Contains(got, c.want) {
			t.Errorf("%s %s: want %q in %q", c.call, c.body, c.want, got)
		}
	}
	same(t, "containers", e.names(t, "all=1"), "")
}

// testRun makes the calls of `docker run -i --rm`.
func (e engine) testRun(t *testing.T) {
	const image = registry + "/team/tool:1"
	e.open(t, 200, "POST /images/create?fromImage="+registry+"/team/tool&tag=1", "")
	same(t, "images", len(decoded[[]any](t, e.open(t, 200, `GET /images/json?filters={"reference":{"`+image+`":true}}`, ""))), 1)
	e.open(t, 201, "POST /containers/create?name=once", `{"Image": "`+image+`", "OpenStdin": true, "StdinOnce": true, "WorkingDir": "/new", "HostConfig": {"AutoRemove": true},
		"Cmd": ["sh", "-c", "echo $(cat) $ENTERED $PWD; echo oops >&2; exit 7"]}`)
	stream := e.open(t, 101, "POST /containers/once/attach?stream=1&stdin=1&stdout=1&stderr=1", "")
	ended := e.open(t, 200, "POST /containers/once/wait?condition=removed", "")
	e.open(t, 204, "POST /containers/once/start", "")
	fmt.Fprint(stream.(io.Writer), "piped")
	if err := stream.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	same(t, "output", both(t, stream), "piped yes /new\n|oops\n")
	same(t, "status", decoded[container.WaitResponse](t, ended), container.WaitResponse{StatusCode: 7})
	e.open(t, 404, "GET /containers/once/json", "")
}

func (b bench) testKeptContainer(t *testing.T, e engine) {
	e.open(t, 200, "PUT /containers/kept/archive?path=/tmp", string(made.Tar(t, made.Folder("in").With(0o700, 1000), made.File("in/a", "one").With(0o600, 1000))))
	e.open(t, 404, "PUT /containers/kept/archive?path=/nowhere", string(made.Tar(t)))
	e.open(t, 400, "PUT /containers/kept/archive?path=/tmp", strings.Repeat("no archive", 100))
	e.open(t, 409, "POST /containers/create?name=kept", `{"Image": "tool"}`)
	e.open(t, 204, "POST /containers/kept/start", "")
	e.open(t, 304, "POST /containers/kept/start", "")
	e.open(t, 409, "DELETE /containers/kept", "")
	same(t, "list", e.names(t, `filters={"label":["team=red"]}`)+e.names(t, `filters={"name":["other"]}`), "/kept")

	same(t, "exec", e.sh(t, "kept", "echo $FROM $(id -u); echo two >/tmp/in/b; cat /tmp/in/a /site/link"),
		"container 1000\none|cat: can't open '/site/link': No such file or directory\n")
	same(t, "the scope", e.sh(t, "kept", "sleep 999 >/dev/null 2>&1 & wget -qO /dev/null http://"+rig.Web+"; echo $?; nc -w 1 "+rig.Decoy+" 80 2>/dev/null; echo $?"), "0\n1\n|")
	id, terminal := e.exec(t, "kept", "read line; echo $line $(stty size) $(id -u); exit 5", `"Tty": true, "AttachStdin": true, "User": "root",`)
	e.open(t, 200, "POST /exec/"+id+"/resize?h=30&w=100", "")
	fmt.Fprint(terminal, "typed\r")
	same(t, "terminal", readAll(t, terminal), "typed\r\ntyped 30 100 0\r\n")
	same(t, "its status", *decoded[container.ExecInspectResponse](t, e.open(t, 200, "GET /exec/"+id+"/json", "")).ExitCode, 5)

	rig.Eventually(t, "the container's server", func() bool { return both(t, e.open(t, 200, "GET /containers/kept/logs?stdout=1", "")) == "up\n|" })
	published := e.inspect(t, "kept").NetworkSettings.Ports[network.MustParsePort("8080/tcp")][0]
	same(t, "address", published.HostIP.String(), "127.0.0.1")
	conn, err := b.machine.Dial(t.Context(), "tcp", "127.0.0.1:"+published.HostPort)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "GET /page HTTP/1.0\r\n\r\n")
	if page := readAll(t, conn); !strings.HasSuffix(page, "served") {
		t.Errorf("the published port gave %q", page)
	}

	e.open(t, 204, "POST /containers/kept/stop?t=120", "")
	state := e.inspect(t, "kept").State
	same(t, "state", fmt.Sprint(state.Status, " ", state.ExitCode), "exited 3")
	same(t, "last line", both(t, e.open(t, 200, "GET /containers/kept/logs?stdout=1&tail=1", "")), "bye\n|")
	same(t, "lists", e.names(t, "")+","+e.names(t, "all=True"), ",/kept")
	same(t, "folder", e.archive(t, "kept", "/tmp/in"), "in/= in/a=one in/b=two\n")
	same(t, "file", e.archive(t, "kept", "tmp/in/a"), "a=one")
	processes := b.Must(t, "vm", "exec", e.inspect(t, "kept").Config.Labels["engage.vm"], "--", "ps", "-o", "comm")
	if left := strings.Fields(processes); !slices.Contains(left, "ps") || slices.Contains(left, "sleep") || slices.Contains(left, "httpd") {
		t.Errorf("a stopped container has the processes %q", left)
	}

	e.open(t, 204, "POST /containers/kept/start", "")
	same(t, "files after a restart", e.sh(t, "kept", "cat /tmp/in/b"), "two\n|")
}
