// Package record keeps on disk what the next worker needs in order to adopt a VM.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
)

const version = 1

// A VM is what was claimed, and how far it has got.
type VM struct {
	Version int `json:"version"`
	// Nonce is written before the claim is made, and Order once it is known to be won.
	Nonce string       `json:"nonce,omitempty"`
	Order wire.VMOrder `json:"order"`
	Stage Stage        `json:"stage"`
	// Redacted says that there are secrets to keep out of what the guest writes.
	Redacted bool `json:"redacted,omitempty"`
	// Spare is what packages vm and egress call a VM that came from the pool.
	Spare string `json:"spare,omitempty"`
	// Frozen is since when the VM is paused.
	Frozen time.Time `json:"frozen,omitzero"`
	Runs   []Run     `json:"runs,omitempty"`
}

// A Stage says how far a VM has got.
type Stage string

// The stages, in their order.
const (
	Claimed   Stage = "claimed"   // it has never had a lease
	Networked Stage = "networked" // it may have sent
	Started   Stage = "started"   // its guest has answered
	Sealed    Stage = "sealed"    // its final counters are in the spool
	Ended     Stage = "ended"     // its last batch is in the spool
)

// A Run is one whose end is not yet in the spool.
type Run struct {
	Order wire.RunOrder `json:"order"`
	// Began is set just before the command is started, and Deadline with it.
	Began      time.Time              `json:"began,omitzero"`
	Deadline   time.Time              `json:"deadline,omitzero"`
	Conditions []engagement.Condition `json:"conditions,omitempty"`
}

// A File is a VM's record, and the folder that keeps it. It is safe for concurrent use.
type File struct {
	dir  string
	warn func(what string, err error)

	mu sync.Mutex
	vm VM
}

// NewFile returns a file that holds vm, and writes nothing yet.
func NewFile(dir string, vm VM, warn func(what string, err error)) *File {
	return &File{dir: dir, vm: vm, warn: warn}
}

// Create makes the folder, with the record of a claim that is about to be made.
// It leaves a folder alone that is there already, since that may hold evidence.
func (f *File) Create(nonce string) error {
	if err := os.Mkdir(f.dir, 0o700); err != nil {
		return err
	}
	if err := f.Save(func(vm *VM) { vm.Nonce = nonce }); err != nil {
		return errors.Join(err, os.RemoveAll(f.dir))
	}
	return nil
}

// Save changes the record, and writes it.
func (f *File) Save(change func(*VM)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.vm)
	f.vm.Version = version
	data, err := json.Marshal(f.vm)
	if err != nil {
		return err
	}
	next := filepath.Join(f.dir, "record.next")
	if err := os.WriteFile(next, data, 0o600); err != nil {
		return err
	}
	return os.Rename(next, filepath.Join(f.dir, "record.json"))
}

// Reach notes a stage whose loss would cost only detail after a crash.
func (f *File) Reach(s Stage) {
	f.warn("write the VM's record", f.Save(func(vm *VM) { vm.Stage = s }))
}

// Stage returns how far the VM has got.
func (f *File) Stage() Stage {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.vm.Stage
}

// Nonce returns that of the VM's claim. A record of 0.1.0 has none.
func (f *File) Nonce() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.vm.Nonce
}

// Read returns the record in a folder: the zero one, if a crash left none that is whole.
func Read(dir string) (vm VM, err error) {
	data, err := os.ReadFile(filepath.Join(dir, "record.json"))
	if os.IsNotExist(err) || err == nil && !json.Valid(data) {
		return vm, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &vm)
	}
	if vm.Version > version {
		return vm, fmt.Errorf("%s has format %d, and this engage reads format %d; upgrade engage", dir, vm.Version, version)
	}
	return vm, err
}
