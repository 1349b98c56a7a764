package lab

import (
	"bytes"
	"cmp"
	"errors"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Cluster is a real Postgres of one test's own. It listens only on a Unix
// socket, which root can reach from any network namespace.
type Cluster struct {
	dir, programs string
	account       *syscall.Credential
	running       *exec.Cmd
}

// Postgres returns the URL of an empty database.
func Postgres(t T) string {
	t.Helper()
	return NewCluster(t).URL()
}

// NewCluster makes a cluster and starts it, with the programs in
// ENGAGE_POSTGRES_BIN or else with Debian's.
func NewCluster(t T) *Cluster {
	t.Helper()
	found, _ := filepath.Glob(cmp.Or(os.Getenv("ENGAGE_POSTGRES_BIN"), "/usr/lib/postgresql/*/bin")) // a bad pattern finds nothing
	if len(found) == 0 {
		t.Fatalf("lab: Postgres is not installed; `make test` installs it")
	}
	c := &Cluster{dir: TempDir(t), programs: slices.Max(found)}
	if os.Geteuid() == 0 { // Postgres refuses root
		account, err := user.Lookup("postgres")
		check(t, "find Postgres' account", err)
		uid, uidErr := strconv.Atoi(account.Uid)
		gid, gidErr := strconv.Atoi(account.Gid)
		check(t, "give Postgres its folder", cmp.Or(uidErr, gidErr, os.Chown(c.dir, uid, gid)))
		c.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	check(t, "close the folder to others", os.Chmod(c.dir, 0o700))
	if out, err := c.command("initdb", "-D", "data", "--username=test", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("lab: initdb: %v: %s", err, out)
	}
	t.Cleanup(c.Crash)
	c.Start(t)
	return c
}

func (c *Cluster) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.programs, name), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = c.dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: c.account}
	return cmd
}

// URL returns that of the cluster's database.
func (c *Cluster) URL() string { return "postgres://test@/postgres?host=" + url.PathEscape(c.dir) }

// SQL runs statements, and returns their rows with bars between the columns.
func (c *Cluster) SQL(t T, statements string) string {
	t.Helper()
	out, err := c.command("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statements, c.URL()).CombinedOutput()
	if err != nil {
		t.Fatalf("lab: %s: %v: %s", statements, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Start starts the cluster again after Crash, and waits until it has recovered.
func (c *Cluster) Start(t T) {
	t.Helper()
	// Without fsync a commit still outlives Postgres, though not the machine.
	c.running = c.command("postgres", "-D", "data", "-k", c.dir, "-c", "listen_addresses=", "-c", "fsync=off", "-c", "dynamic_shared_memory_type=mmap")
	check(t, "start Postgres", c.running.Start())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(filepath.Join(c.dir, "data", "postmaster.pid")) // it may not be there yet
		if strings.HasPrefix(string(status), strconv.Itoa(c.running.Process.Pid)+"\n") && strings.Contains(string(status), "\nready") {
			return
		}
	}
	check(t, "start Postgres", errors.New("it was not ready in a minute"))
}

// PgBouncer puts Debian's PgBouncer before the cluster, with its default pool,
// and returns the URL of the database through it.
func (c *Cluster) PgBouncer(t T) string {
	t.Helper()
	const port = "6432" // only a part of the socket's name
	settings := "[databases]\npostgres = user=test host=" + c.dir + "\n" +
		"[pgbouncer]\nauth_type = any\nquery_wait_timeout = 20\nlisten_port = " + port + "\nunix_socket_dir = " + c.dir + "\n"
	check(t, "configure PgBouncer", os.WriteFile(filepath.Join(c.dir, "pgbouncer.ini"), []byte(settings), 0o644))
	cmd := exec.Command("/usr/sbin/pgbouncer", "pgbouncer.ini")
	cmd.Dir, cmd.SysProcAttr = c.dir, &syscall.SysProcAttr{Credential: c.account}
	check(t, "start PgBouncer, which `make test` installs", cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // Wait reports the signal
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("unix", filepath.Join(c.dir, ".s.PGSQL."+port)); err == nil {
			conn.Close()
			return c.URL() + "&port=" + port
		}
	}
	t.Fatalf("lab: PgBouncer was not ready in a minute")
	return ""
}

// Crash ends Postgres at once, with no checkpoint.
func (c *Cluster) Crash() {
	if c.running != nil {
		_ = c.running.Process.Signal(syscall.SIGQUIT)
		_ = c.running.Wait() // reports the signal
		c.running = nil
	}
}

// CopyTo dumps the database, and restores it in another cluster.
func (c *Cluster) CopyTo(t T, other *Cluster) {
	t.Helper()
	dump, err := c.command("pg_dump", "--format=custom", c.URL()).Output()
	check(t, "dump the database", err)
	restore := other.command("pg_restore", "--dbname", other.URL())
	restore.Stdin = bytes.NewReader(dump)
	check(t, "restore the database", restore.Run())
}
