//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"engage/images"
	"engage/internal/sleep"
	"engage/vm/internal/backend"
	"engage/vm/internal/keeper"
)

const recordFile = "machine.json"

// A Reason is why a VM ended.
type Reason string

// The reasons.
const (
	Destroyed     Reason = keeper.Destroyed
	Expired       Reason = keeper.TTL
	GuestPanic    Reason = keeper.Panic
	GuestShutdown Reason = keeper.Shutdown
	OutOfMemory   Reason = keeper.OutOfMemory
	Crashed       Reason = keeper.Crashed // the VMM did
	Lost          Reason = keeper.Lost    // its keeper was killed, or the host restarted
)

// An End says how a VM ended. Its text is bounded and printable.
type End struct {
	Reason Reason    `json:"reason"`
	Detail string    `json:"detail,omitempty"`
	Time   time.Time `json:"time"`
	// Console holds the last lines that the guest's kernel and the VMM printed.
	Console []string `json:"console,omitempty"`
}

func (e End) String() string {
	return strings.TrimSuffix(strings.ReplaceAll(string(e.Reason), "_", " ")+": "+e.Detail, ": ")
}

func readEnd(dir string) End {
	raw := keeper.ReadEnd(dir)
	end := End{Reason: Reason(raw.Reason), Detail: printable(raw.Detail, 200), Time: raw.Time}
	// Spelling control characters out makes the lines longer than they were kept.
	room := keeper.ConsoleTail
	for _, line := range slices.Backward(strings.Split(string(raw.Console), "\n")) {
		line = printable(strings.TrimSpace(line), 800)
		if room -= len(line); room >= 0 && line != "" {
			end.Console = append(end.Console, line)
		}
	}
	slices.Reverse(end.Console)
	return end
}

// Info describes a VM.
type Info struct {
	ID       string    `json:"id"`
	Image    string    `json:"image"`              // the toolkit's digest
	Snapshot string    `json:"snapshot,omitempty"` // that it is a fork of
	Size     Size      `json:"size"`
	Backend  Backend   `json:"backend"`
	Created  time.Time `json:"created"`
	Deadline time.Time `json:"deadline,omitzero"`
	Paused   bool      `json:"paused,omitempty"`
	// HeldSecret says that it, or a VM that it descends from, was given a secret.
	HeldSecret bool `json:"held_secret,omitempty"`
}

// A record is what a later process needs to take a VM over.
type record struct {
	Info
	// Container holds the settings of an imported image.
	Container *images.Container `json:"container,omitempty"`
	Driver    string            `json:"driver"`             // the back end, as in Config.Backend
	Source    string            `json:"source"`             // the folder of its snapshot or template
	Template  string            `json:"template,omitempty"` // as in SnapshotInfo
	VM        backend.VM        `json:"vm"`
	// Unsettled says that the guest may be stopped or frozen although not Paused.
	Unsettled bool `json:"unsettled,omitempty"`
}

// A Machine is a VM. It is safe for concurrent use.
type Machine struct {
	host      *Host
	backend   backend.Backend
	id, dir   string
	created   time.Time
	namespace *os.File
	keeper    *keeper.Process // nil if it ended before it was adopted

	// life ends with the VM, or when the host is closed.
	life   context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
	// turn is held to pause, resume or save, and by what must not overlap those.
	turn chan struct{}
	// destroyed keeps a second Destroy from removing a new VM with the same ID.
	destroying sync.Mutex
	destroyed  bool

	mu        sync.Mutex
	record    record
	end       End
	pausing   int                     // the calls of Pause under way
	interrupt context.CancelCauseFunc // see untilPause

	// agentIsNew is set once the guest has stated wire.Level.
	agentIsNew atomic.Bool

	hasFiles, hasPace inheritance
}

func (h *Host) newMachine(b backend.Backend, namespace *os.File, r record) *Machine {
	m := &Machine{
		host: h, backend: b, id: r.ID, created: r.Created, namespace: namespace, record: r,
		done: make(chan struct{}), turn: make(chan struct{}, 1),
	}
	m.life, m.cancel = context.WithCancelCause(context.Background())
	return m
}

func (m *Machine) watch(p *keeper.Process) {
	m.keeper = p
	go func() {
		select {
		case <-p.Done():
			m.finish(readEnd(m.dir))
		case <-m.life.Done():
		}
		p.Close()
	}()
}

// finish frees all that an ended VM held, but for its record.
func (m *Machine) finish(end End) {
	m.mu.Lock()
	m.end = end
	source := m.record.Source
	m.mu.Unlock()
	m.cancel(fmt.Errorf("%w (%s)", ErrEnded, end))
	m.namespace.Close()
	if end.Reason == Lost {
		_ = keeper.Sweep(m.dir) // Destroy tries again, and reports
	}
	if source != "" {
		m.host.release(source)
	}
	close(m.done)
}

func (m *Machine) detach() {
	m.cancel(errors.New("the VM's host is closed"))
	m.namespace.Close()
}

// during returns a context that also ends with the VM.
func (m *Machine) during(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if m.life.Err() != nil {
		cancel(context.Cause(m.life))
	}
	stop := context.AfterFunc(m.life, func() { cancel(context.Cause(m.life)) })
	return ctx, func() { stop(); cancel(nil) }
}

// explain replaces the error of a broken connection with what broke it. The news
// of a VM's end comes a moment after its sockets close.
func (m *Machine) explain(ctx context.Context, err error) error {
	if cause := sleep.For(ctx, 250*time.Millisecond); cause != nil {
		return cause
	}
	return err
}

// update changes the record, on disk first.
func (m *Machine) update(change func(*record)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil {
		return context.Cause(m.life)
	}
	r := m.record
	change(&r)
	if err := keeper.WriteRecord(filepath.Join(m.dir, recordFile), r); err != nil {
		return err
	}
	m.record = r
	return nil
}

func (m *Machine) state() record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.record
}

// ID returns the ID that the VM was started with.
func (m *Machine) ID() string { return m.id }

// Info describes the VM as it is now.
func (m *Machine) Info() Info {
	info := m.state().Info
	info.Deadline, _ = keeper.Deadline(m.dir) // a destroyed VM has none
	return info
}

// Paused is that of Info, which also reads the deadline from disk.
func (m *Machine) Paused() bool { return m.state().Paused }

// Done is closed when the VM has ended and its VMM is gone.
func (m *Machine) Done() <-chan struct{} { return m.done }

// End says how the VM ended. It is zero until then.
func (m *Machine) End() End {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.end
}

// Extend sets the time at which the VM ends. A paused VM ends on time too.
func (m *Machine) Extend(deadline time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil {
		return context.Cause(m.life)
	}
	if old, err := keeper.Deadline(m.dir); err == nil && time.Now().After(old) {
		return fmt.Errorf("%w (%s)", ErrEnded, Expired)
	}
	return keeper.SetDeadline(m.dir, deadline)
}

// Destroy ends the VM and removes every trace of it. It needs nothing of the
// guest, and may be repeated. The VM ends even if ctx has.
func (m *Machine) Destroy(ctx context.Context) error {
	if m.keeper != nil && m.life.Err() == nil {
		m.keeper.Stop()
	}
	select {
	case <-m.life.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	if cause := context.Cause(m.life); !errors.Is(cause, ErrEnded) {
		return cause
	}
	<-m.done
	m.destroying.Lock()
	defer m.destroying.Unlock()
	if m.destroyed || m.dir == "" {
		return nil
	}
	if err := reap(ctx, m.dir, nil); err != nil {
		return err
	}
	m.destroyed = true
	m.host.mu.Lock()
	defer m.host.mu.Unlock()
	if m.host.machines[m.id] == m {
		delete(m.host.machines, m.id)
	}
	return nil
}
