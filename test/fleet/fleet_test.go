// Package fleet_test runs engage as a team does: two servers on one Postgres,
// a NATS cluster, and three workers, each on a machine of its own.
package fleet_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	nats "github.com/nats-io/nats-server/v2/server"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
	"engage/web/client"
)

// TestMain lets this program stand in for nats-server, whose code it holds.
func TestMain(m *testing.M) {
	if config := os.Getenv("FLEET_TEST_NATS"); config != "" {
		options, err := nats.ProcessConfigFile(config)
		if err != nil {
			nats.PrintAndDie(err.Error())
		}
		server := nats.New(options)
		server.ConfigureLogger()
		server.Start()
		server.WaitForShutdown()
		return
	}
	os.Exit(m.Run())
}

// A daemon is a process that the test starts, kills and starts again.
type daemon struct {
	name    string
	where   *lab.Namespace
	command func() *exec.Cmd
	log     *os.File
	running *exec.Cmd
}

func newDaemon(t *testing.T, name string, where *lab.Namespace, command func() *exec.Cmd) *daemon {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	d := &daemon{name: name, where: where, command: command, log: log}
	t.Cleanup(func() {
		d.end(syscall.SIGTERM)
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of %s's log:\n%s", name, text[max(0, len(text)-3000):])
		}
	})
	d.start(t)
	return d
}

func (d *daemon) start(t *testing.T) {
	d.running = d.command()
	d.running.Stdout, d.running.Stderr = d.log, d.log
	if err := d.where.Start(d.running); err != nil {
		t.Fatalf("cannot start %s: %v", d.name, err)
	}
}

func (d *daemon) end(signal syscall.Signal) {
	if d.running != nil {
		_ = d.running.Process.Signal(signal)
		_ = d.running.Wait() // reports the signal
		d.running = nil
	}
}

const (
	controlAddress = "192.0.2.1"
	ownerToken     = "engage_owner_of_this_test"
)

type fleet struct {
	site                   *rig.Site
	control                *lab.Lab
	postgres               *lab.Cluster
	brokers, servers, crew []*daemon
	homes                  []*rig.Stack // the workers'
	clients                []*client.Client
}

func workerName(i int) string { return fmt.Sprintf("w%d", i+1) }

func newFleet(t *testing.T) *fleet {
	lab.NeedRoot(t)
	f := &fleet{site: rig.NewSite(t), control: lab.New(t), postgres: lab.NewCluster(t)}
	f.control.Run(t, "ip", "address", "add", controlAddress+"/32", "dev", "lo")
	var machines []*lab.Host
	for i := range 3 {
		machines = append(machines, f.control.Host(t, workerName(i), fmt.Sprintf("192.0.2.%d", 11+i)))
	}
	urls := f.startNATS(t)

	for i := range 2 {
		s, address := rig.New(t, nil), fmt.Sprintf("127.0.0.1:%d", 7070+i)
		if err := os.MkdirAll(filepath.Join(s.Home, "server"), 0o700); err != nil || os.WriteFile(filepath.Join(s.Home, "server/owner-token"), []byte(ownerToken), 0o600) != nil {
			t.Fatal("cannot write the owner's token:", err)
		}
		key := s.File(t, "secret-key", strings.Repeat("5e", 32))
		f.servers = append(f.servers, newDaemon(t, "server "+address, f.control.Namespace, func() *exec.Cmd {
			return s.Command("server", "--listen", address, "--secret-key", key, "--postgres", f.postgres.URL(), "--nats", strings.ReplaceAll(urls, "//", "//server:secret@"))
		}))
		c, err := client.New(client.Config{URL: "http://" + address, Token: ownerToken, HTTP: &http.Client{Transport: &http.Transport{DialContext: f.control.Dial}}})
		if err != nil {
			t.Fatal(err)
		}
		f.clients = append(f.clients, c)
	}

	for i, machine := range machines {
		enrolment := insist(t, f, func(ctx context.Context, c *client.Client) (engagement.Enrolment, error) {
			return c.EnrolWorker(ctx, workerName(i))
		})
		enrolment.Password = "secret-" + enrolment.Name // the cluster has its users already
		s := rig.New(t, machine.Namespace)
		s.Must(t, "uplink", "add", "lab", "--namespace", f.site.Path())
		f.homes = append(f.homes, s)
		f.crew = append(f.crew, newDaemon(t, workerName(i), machine.Namespace, func() *exec.Cmd {
			return s.Command("worker", "--join", enrolment.Token(), "--capacity", "2")
		}))
	}
	f.awaitWorkers(t)
	return f
}

// startNATS starts a cluster of three, with the users that docs/teams.md describes.
func (f *fleet) startNATS(t *testing.T) (urls string) {
	users := `{user: server, password: secret}`
	for i := range 3 {
		users += strings.ReplaceAll(`, {user: NAME, password: secret-NAME, permissions: {
			publish: ["engage.v1.w.NAME.up.>", "$JS.API.CONSUMER.INFO.ENGAGE_V1_JOBS.NAME",
				"$JS.API.CONSUMER.MSG.NEXT.ENGAGE_V1_JOBS.NAME", "$JS.ACK.ENGAGE_V1_JOBS.NAME.>",
				"$JS.ACK.*.*.ENGAGE_V1_JOBS.NAME.>"]
			subscribe: ["engage.v1.w.NAME.down.>", "engage.v1.w.NAME.inbox.>"]
			allow_responses: {max: 1, expires: "10m"}}}`, "NAME", workerName(i))
	}
	for i := range 3 {
		dir := t.TempDir()
		config := fmt.Sprintf(`server_name: n%d
			listen: "%s:%d"
			jetstream: {store_dir: %q}
			cluster: {name: lab, listen: "127.0.0.1:%d", routes: ["nats://127.0.0.1:6222", "nats://127.0.0.1:6223", "nats://127.0.0.1:6224"]}
			authorization: {users: [%s]}
			`, i, controlAddress, 4222+i, dir, 6222+i, users)
		if err := os.WriteFile(filepath.Join(dir, "nats.conf"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		f.brokers = append(f.brokers, newDaemon(t, fmt.Sprint("NATS ", i), f.control.Namespace, func() *exec.Cmd {
			cmd := exec.Command("/proc/self/exe")
			cmd.Env = []string{"FLEET_TEST_NATS=" + filepath.Join(dir, "nats.conf")}
			return cmd
		}))
		urls += fmt.Sprintf(",nats://%s:%d", controlAddress, 4222+i)
	}
	return urls[1:]
}

// insist makes a request of each server in turn, until one grants it.
func insist[T any](t *testing.T, f *fleet, request func(context.Context, *client.Client) (T, error)) T {
	t.Helper()
	for try, deadline := 0, time.Now().Add(rig.Patience); ; try++ {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		answer, err := request(ctx, f.clients[try%2])
		cancel()
		if err == nil {
			return answer
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (f *fleet) awaitWorkers(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "three workers", func() bool {
		workers := insist(t, f, func(ctx context.Context, c *client.Client) ([]engagement.Worker, error) { return c.Workers(ctx) })
		return !slices.ContainsFunc(workers, func(w engagement.Worker) bool { return !w.Online })
	})
}

// scopeOf ends its list of targets where more begins.
func scopeOf(name, more string) string {
	return "name: " + name + "\nauthorization: {reference: LAB-1}\nuplink: lab\ntargets:\n- 203.0.113.0/24\n" + more
}

func (f *fleet) open(t *testing.T, name, more string) {
	t.Helper()
	if _, err := f.clients[0].Start(t.Context(), engagement.ScopeFile{Scope: scopeOf(name, more)}); err != nil {
		t.Fatal(err)
	}
}

// cut drops every packet between a worker and the control plane, until mend is called.
func (f *fleet) cut(t *testing.T, worker string) (mend func()) {
	f.control.Run(t, "nft", strings.ReplaceAll(`add table inet NAME {
		chain in { type filter hook input priority 0; iifname "NAME" drop; }
		chain out { type filter hook output priority 0; oifname "NAME" drop; }
	}`, "NAME", worker))
	return func() { f.control.Run(t, "nft", "delete table inet "+worker) }
}

func TestFleet(t *testing.T) {
	f := newFleet(t)
	t.Run("sharing", f.testSharing)
	t.Run("health", f.testHealth)
	t.Run("claims", f.testUnansweredClaims)
	t.Run("failures", f.testFailures)
	t.Run("moving", f.testMoving)
	f.site.CheckUntouched(t)
}
