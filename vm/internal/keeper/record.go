//go:build linux

// Package keeper is the small process that starts a VMM and ends it on time,
// whatever becomes of the worker.
//
// A keeper is PID 1 of a PID namespace of its own, so the kernel ends the VMM if
// the keeper dies. It shares a folder with its owner:
//
//	keeper.lock    locked by the keeper; the kernel names the holder, so no PID is stored
//	deadline.json  when the VM must end; the owner may replace it
//	cgroups.json   the cgroups that may exist, written before they are made
//	end.json       why the VM ended, written by the keeper
//	vmm/           the back end's files, removed when the VM ends
//
// Over a socket on descriptor 3 the keeper says that it holds the lock, receives
// a launch, and answers whether it started. If the socket then closes before a
// last message, the commit, the owner died half-way and the VM is ended.
package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"engage/internal/disk"
	"engage/vm/internal/backend"
)

const (
	// Argument makes engage-guest a keeper. The folder follows it.
	Argument = "keep"
	// VMMDir is the back end's folder within a keeper's.
	VMMDir = "vmm"

	lockFile     = "keeper.lock"
	deadlineFile = "deadline.json"
	cgroupsFile  = "cgroups.json"
	endFile      = "end.json"

	version    = 1
	ok         = "ok 1" // every message but a launch or an error; it holds the version
	maxMessage = 64 << 10
	maxFiles   = 16
)

// The reasons for which a VM ends.
const (
	Destroyed   = "destroyed"
	TTL         = "ttl"
	Panic       = "guest_panic"
	Shutdown    = "guest_shutdown"
	OutOfMemory = "out_of_memory"
	Crashed     = "vmm_crashed"
	Lost        = "lost"
)

// An End says why a VM ended.
type End struct {
	Reason string    `json:"reason"`
	Detail string    `json:"detail,omitempty"`
	Time   time.Time `json:"time"`
	// Console is the last of what the guest and the VMM printed.
	Console []byte `json:"console,omitempty"`
}

// Limits bound a VMM on the host.
type Limits struct {
	Memory   int64 `json:"memory"`
	CPUs     int   `json:"cpus"`
	Tasks    int   `json:"tasks"`
	FileSize int64 `json:"file_size"`
}

type launch struct {
	Command backend.Command `json:"command"`
	UID     int             `json:"uid"`
	Limits  Limits          `json:"limits"`
}

// A deadline is kept on two clocks and the earlier counts, so that setting the
// host's clock back buys a VM no time.
type deadline struct {
	Wall      time.Time     `json:"wall"`
	SinceBoot time.Duration `json:"since_boot"`
}

func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

func (d deadline) left() time.Duration { return min(time.Until(d.Wall), d.SinceBoot-sinceBoot()) }

// SetDeadline sets when the VM in dir ends. Its keeper notices within five seconds.
func SetDeadline(dir string, t time.Time) error {
	return WriteRecord(filepath.Join(dir, deadlineFile), deadline{t.UTC(), sinceBoot() + time.Until(t)})
}

// Deadline returns when the VM in dir ends.
func Deadline(dir string) (time.Time, error) {
	var d deadline
	err := ReadRecord(filepath.Join(dir, deadlineFile), &d)
	return d.Wall, err
}

// ReadEnd returns why the VM in dir ended, once its keeper is gone.
func ReadEnd(dir string) End {
	var end End
	if ReadRecord(filepath.Join(dir, endFile), &end) != nil {
		return End{Reason: Lost, Detail: "its keeper was killed, or the host restarted", Time: time.Now().UTC()}
	}
	return end
}

// Sweep removes what the VMM of a dead keeper held: its cgroups and its files.
func Sweep(dir string) error {
	var groups []cgroup
	err := ReadRecord(filepath.Join(dir, cgroupsFile), &groups)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) {
		err = nil // none were made, or the host lost power and they went with it
	}
	for _, g := range groups {
		err = errors.Join(err, g.remove())
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(dir, VMMDir)))
}

// ErrDamaged marks a record that cannot be parsed.
var ErrDamaged = errors.New("the record is damaged")

type envelope struct {
	Version int             `json:"version"`
	Record  json.RawMessage `json:"record"`
}

// WriteRecord replaces the file at path with v and the format's version. It does
// not wait for the disk: no VM survives a loss of power either.
func WriteRecord(path string, v any) error {
	record, err := json.Marshal(v)
	if err != nil {
		return err
	}
	data, err := json.Marshal(envelope{version, record})
	if err != nil {
		return err
	}
	return disk.Swap(path, data)
}

// ReadRecord reads what WriteRecord wrote.
func ReadRecord(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var e envelope
	if json.Unmarshal(data, &e) == nil && e.Version > version {
		return fmt.Errorf("%s has format %d, and this engage reads format %d; upgrade engage", path, e.Version, version)
	}
	if e.Version != version || json.Unmarshal(e.Record, v) != nil {
		return fmt.Errorf("%s: %w", path, ErrDamaged)
	}
	return nil
}
