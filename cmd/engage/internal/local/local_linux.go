// Package local runs a whole engage on one machine: a private Postgres, a
// server with NATS inside it, and a worker. They are the same programs that a
// team runs, started in the background, and only the worker keeps root.
//
// Nothing watches over them, and a missing part means that no traffic leaves.
// The next command starts Postgres and the server again, which pauses whatever
// was at work. Only a command that has work for the worker starts that.
//
// The state folder holds
//
//	local/      the lock, the addresses, and who each process is
//	logs/       what each process printed
//	postgres/   the cluster, its socket and its password
//	server/     the owner's token, the keys and NATS' folder
//	worker/     VMs, snapshots and the evidence spool
package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"engage/internal/disk"
	"engage/web/client"
)

// A Stack is the engage in one state folder.
type Stack struct {
	// Home is the state folder, as an absolute path.
	Home string
	// Program is the engage binary, and Env what its processes are given.
	Program string
	Env     []string
	// Prepare is called before the worker is started.
	Prepare  func(context.Context) error
	Progress io.Writer
}

const stateVersion = 2

// state is what outlives a command.
type state struct {
	Version int `json:"version"`
	// API and NATS are addresses on loopback, kept from one start to the next
	// so that links and a running worker stay good.
	API  string `json:"api"`
	NATS string `json:"nats"`
	// Network names the network namespace whose loopback that is.
	Network  string  `json:"network"`
	Postgres process `json:"postgres,omitzero"`
	Server   process `json:"server,omitzero"`
	Worker   process `json:"worker,omitzero"`
	// WorkerUsed says that the stack has had a worker, and WorkerDied that no
	// other has cleared up after the last.
	WorkerUsed bool `json:"worker_used,omitempty"`
	WorkerDied bool `json:"worker_died,omitempty"`
	// Restoring is set until a restore is whole. What it made so far counts for nothing.
	Restoring bool `json:"restoring,omitempty"`
}

// A session holds the stack's lock.
type session struct {
	Stack
	state
	lock *os.File
}

func (s Stack) path(parts ...string) string { return filepath.Join(s.Home, filepath.Join(parts...)) }

func (s Stack) open(ctx context.Context) (*session, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("running engage on this machine needs root, for the VMs' networks; use sudo, or name a server in ENGAGE_SERVER")
	}
	if err := errors.Join(os.MkdirAll(s.Home, 0o755), os.MkdirAll(s.path("local"), 0o700), os.MkdirAll(s.path("logs"), 0o700)); err != nil {
		return nil, err
	}
	lock, err := disk.Lock(ctx, s.path("local", "lock"), disk.Forever)
	if err != nil {
		return nil, err
	}
	ss := &session{Stack: s, lock: lock}
	data, err := os.ReadFile(s.path("local", "state.json"))
	if err == nil {
		err = json.Unmarshal(data, &ss.state)
	}
	if ss.Version > stateVersion {
		err = fmt.Errorf("%s was last used by a newer engage; upgrade this one", s.Home)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, lock.Close())
	}
	// A part that is dying would be taken for one that runs, and not be started again.
	for _, p := range []process{ss.Postgres, ss.Server, ss.Worker} {
		if !p.dying() {
			continue
		}
		if err := p.end(ctx, syscall.SIGKILL); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
	}
	return ss, nil
}

func (s *session) save() error {
	s.Version = stateVersion
	data, err := json.Marshal(s.state)
	if err != nil {
		return err
	}
	return disk.Replace(s.path("local", "state.json"), 0o600, disk.Bytes(data))
}

// A WorkerWish says when a worker that is not running is started.
type WorkerWish int

// The wishes.
const (
	Never WorkerWish = iota
	// IfUsed is for an order about what the stack's worker may still hold.
	IfUsed
	Always
)

// Up starts what is not running, and returns how to reach the server as its owner.
func (s Stack) Up(ctx context.Context, worker WorkerWish) (client.Config, error) {
	ss, err := s.open(ctx)
	if err != nil {
		return client.Config{}, err
	}
	defer ss.lock.Close()
	if ss.Restoring {
		return client.Config{}, s.halfRestored()
	}
	config, err := ss.up(ctx, worker)
	if err != nil {
		return config, errors.Join(s.CheckRoom(), err)
	}
	return config, nil
}

func (s *session) up(ctx context.Context, worker WorkerWish) (config client.Config, err error) {
	if err := s.checkPlace(); err != nil {
		return config, err
	}
	if err := s.noticeDeadWorker(ctx); err != nil {
		return config, err
	}
	needWorker := !s.Worker.alive() && (worker == Always || worker == IfUsed && s.WorkerUsed)
	if !s.Postgres.alive() || !s.Server.alive() {
		if err := s.Check(); err != nil {
			return config, err
		}
	}
	if needWorker {
		if err := s.Prepare(ctx); err != nil {
			return config, err
		}
	}
	if !s.Postgres.alive() {
		if err := s.startPostgres(ctx); err != nil {
			return config, err
		}
	}
	if !s.Server.alive() {
		if err := s.startServer(ctx); err != nil {
			return config, err
		}
	}
	token, err := os.ReadFile(s.path("server", OwnerTokenFile))
	if err != nil {
		return config, err
	}
	config = client.Config{URL: "http://" + s.API, Token: strings.TrimSpace(string(token))}
	if needWorker {
		err = s.startWorker(ctx, config)
	}
	return config, err
}

// checkPlace refuses a folder or a network namespace that is not the stack's own.
func (s *session) checkPlace() error {
	if _, err := os.Stat(s.path("worker", "enrolment")); err == nil {
		return fmt.Errorf("%s belongs to a worker of another server; name that server in ENGAGE_SERVER, or choose another ENGAGE_HOME", s.Home)
	}
	network, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return err
	}
	// Another namespace's loopback may have a stranger on the same port.
	if (s.Server.alive() || s.Worker.alive()) && network != s.Network {
		return errors.New("the local server runs in another network namespace; use engage there, or end it with `engage down`")
	}
	s.Network = network
	return nil
}

// noticeDeadWorker ends the server if the worker has died. The server's next
// start pauses what was at work, so the next worker adopts its VMs frozen.
func (s *session) noticeDeadWorker(ctx context.Context) error {
	if s.Worker == (process{}) {
		return nil
	}
	s.WorkerUsed = true
	if s.Worker.alive() {
		return nil
	}
	if err := s.Server.end(ctx, syscall.SIGTERM); err != nil {
		return fmt.Errorf("cannot stop the server, whose worker has died: %w", err)
	}
	s.Worker, s.WorkerDied = process{}, true
	return nil
}

// WorkerRunning reports whether the stack's worker is running. It starts nothing.
func (s Stack) WorkerRunning(ctx context.Context) bool {
	ss, err := s.open(ctx)
	if err != nil {
		return false
	}
	defer ss.lock.Close()
	return ss.Worker.alive()
}

// Down ends the worker with its VMs, then the server, then Postgres. Data and
// snapshots stay. It reports whether anything was running.
func (s Stack) Down(ctx context.Context) (running bool, err error) {
	if _, err := os.Stat(s.path("local")); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	ss, err := s.open(ctx)
	if err != nil {
		return false, err
	}
	defer ss.lock.Close()
	running = ss.Postgres.alive() || ss.Server.alive() || ss.Worker.alive()

	if ss.Restoring {
		return running, ss.discardRestore(ctx)
	}
	if err := ss.noticeDeadWorker(ctx); err != nil {
		return running, err
	}
	// Only a worker can end a dead worker's VMs, and their last evidence needs a server.
	if left, _ := os.ReadDir(s.path("worker", "vms")); ss.WorkerDied || ss.Worker.alive() && len(left) > 0 {
		if _, err := ss.up(ctx, Always); err != nil {
			fmt.Fprintln(s.Progress, "engage: going on, although", err)
		}
	}
	for _, part := range []struct {
		name    string
		process *process
		signal  syscall.Signal
	}{{"worker", &ss.Worker, syscall.SIGTERM}, {"server", &ss.Server, syscall.SIGTERM}, {"Postgres", &ss.Postgres, syscall.SIGINT}} {
		if err := part.process.end(ctx, part.signal); err != nil {
			return running, fmt.Errorf("cannot stop the %s: %w", part.name, err)
		}
		*part.process = process{}
		if err := ss.save(); err != nil {
			return running, err
		}
	}
	return running, nil
}

// freeAddress returns the old address if it is free, and otherwise another on loopback.
func freeAddress(old string) (string, error) {
	const anyPort = "127.0.0.1:0"
	l, err := net.Listen("tcp", cmp.Or(old, anyPort))
	if err != nil {
		if l, err = net.Listen("tcp", anyPort); err != nil {
			return "", err
		}
	}
	return l.Addr().String(), l.Close()
}
