package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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

	"engage/internal/disk"
	"engage/internal/sleep"
)

// maxSocketPath is the most that a Unix socket's address holds.
const maxSocketPath = 107

func (s Stack) socketDir() string { return s.path("postgres", "socket") }

// Check reports what keeps the server or its Postgres from running here, with the remedy.
func (s Stack) Check() error {
	_, err := s.postgresPrograms()
	if err == nil {
		_, err = postgresAccount()
	}
	if socket := filepath.Join(s.socketDir(), ".s.PGSQL.5432"); len(socket) > maxSocketPath {
		err = errors.Join(err, fmt.Errorf("%s is too long a path for Postgres' socket; set ENGAGE_HOME to a shorter one", s.Home))
	}
	for dir := filepath.Dir(s.Home); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, statErr := os.Stat(dir); statErr == nil && info.Mode()&0o001 == 0 {
			return errors.Join(err, fmt.Errorf("only root's processes can reach %s, since %s is closed to others; set ENGAGE_HOME to a folder such as /var/lib/engage", s.Home, dir))
		}
	}
	return err
}

// postgresPrograms returns the folder that the user named, or that of the
// Postgres that made the cluster, or else that of the newest one.
func (s Stack) postgresPrograms() (string, error) {
	if dir := os.Getenv("ENGAGE_POSTGRES_BIN"); dir != "" {
		if _, err := os.Stat(filepath.Join(dir, "initdb")); err != nil {
			return "", fmt.Errorf("ENGAGE_POSTGRES_BIN: %w", err)
		}
		return filepath.Abs(dir)
	}
	if version, err := os.ReadFile(s.path("postgres", "data", "PG_VERSION")); err == nil {
		dir := filepath.Join("/usr/lib/postgresql", strings.TrimSpace(string(version)), "bin")
		if _, err := os.Stat(filepath.Join(dir, "postgres")); err == nil {
			return dir, nil
		}
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is well formed
	if len(found) > 0 {
		return filepath.Dir(slices.MaxFunc(found, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })), nil
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb), nil
	}
	return "", errors.New("the programs of Postgres are missing; install them with `apt-get install postgresql`")
}

// postgresAccount returns the account that comes with Postgres, which refuses to run as root.
func postgresAccount() (*syscall.Credential, error) {
	account, err := user.Lookup("postgres")
	if err != nil {
		return nil, errors.New("there is no account named postgres; make one with `useradd --system postgres`")
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// ownDir makes a folder for another account.
func ownDir(path string, mode os.FileMode, uid, gid uint32) error {
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	return errors.Join(os.Lchown(path, int(uid), int(gid)), os.Chmod(path, mode))
}

// startPostgres makes the cluster if there is none, and starts it. It listens
// on no port, only the server's account can reach its socket, and even that
// needs the password.
func (s *session) startPostgres(ctx context.Context) error {
	programs, err := s.postgresPrograms()
	if err != nil {
		return err
	}
	account, err := postgresAccount()
	if err != nil {
		return err
	}
	home, err := os.Stat(s.Home)
	if err != nil {
		return err
	}
	err = errors.Join(
		os.Chmod(s.Home, home.Mode()|0o011),
		ownDir(s.path("postgres"), 0o711, 0, 0),
		ownDir(s.socketDir(), 0o710, account.Uid, serverID),
	)
	if err != nil {
		return err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(programs, name), args...)
		cmd.Env, cmd.Dir, cmd.SysProcAttr = []string{"LC_ALL=C"}, s.Home, &syscall.SysProcAttr{Credential: account}
		return cmd
	}
	data := s.path("postgres", "data")
	if _, err := os.Stat(data); err != nil {
		if err := s.makeCluster(data, account, command); err != nil {
			return fmt.Errorf("cannot make the database: %w", err)
		}
	}

	// Postgres refuses to start until the last processes of one that was killed have gone.
	for tries := 10; s.Postgres != (process{}) && tries > 0; tries-- {
		if err := s.launchPostgres(ctx, data, command); err == nil || s.Postgres.alive() || s.CheckRoom() != nil {
			return err
		}
		if err := sleep.For(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
	return s.launchPostgres(ctx, data, command)
}

func (s *session) launchPostgres(ctx context.Context, data string, command func(string, ...string) *exec.Cmd) error {
	postgres := command("postgres", "-D", data, "-c", "listen_addresses=", "-c", `unix_socket_directories="`+s.socketDir()+`"`,
		"-c", "dynamic_shared_memory_type=mmap", "-c", "max_wal_size=2GB")
	return s.launch(ctx, "postgres", postgres, &s.Postgres, func() error {
		// The first line of this file is the ID, and the eighth the status.
		status, err := os.ReadFile(filepath.Join(data, "postmaster.pid"))
		if lines := strings.Split(string(status), "\n"); len(lines) > 7 && lines[0] == strconv.Itoa(s.Postgres.PID) && strings.TrimSpace(lines[7]) == "ready" {
			return nil
		}
		return cmp.Or(err, errors.New("it is still starting"))
	})
}

// makeCluster runs initdb beside the cluster's place, so that an interrupted
// one leaves nothing that looks like a database.
func (s *session) makeCluster(data string, account *syscall.Credential, command func(string, ...string) *exec.Cmd) error {
	fmt.Fprintln(s.Progress, "making a database in", s.path("postgres"))
	next, password := data+".next", s.path("postgres", "password")
	err := errors.Join(
		os.RemoveAll(next), ownDir(next, 0o700, account.Uid, account.Gid),
		disk.Replace(password, 0o600, disk.Bytes([]byte(rand.Text()))), os.Lchown(password, int(account.Uid), 0),
	)
	if err != nil {
		return err
	}
	initdb := command("initdb", "-D", next, "--username=engage", "--pwfile="+password, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--data-checksums")
	initdb.SysProcAttr.Pdeathsig = syscall.SIGKILL // or it would write into the next attempt's folder
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return os.Rename(next, data)
}

// postgresURL returns the URL of the stack's database, with its password.
func (s Stack) postgresURL() (string, error) {
	password, err := os.ReadFile(s.path("postgres", "password"))
	u := url.URL{Scheme: "postgres", User: url.UserPassword("engage", string(password)), Path: "/postgres", RawQuery: "host=" + url.PathEscape(s.socketDir())}
	return u.String(), err
}
