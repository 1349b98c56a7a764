package worker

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

const recordVersion = 1

// A record is what the next worker needs in order to adopt a VM.
type record struct {
	Version int `json:"version"`
	// Nonce is written before the claim is made, and Order once it is known to be won.
	Nonce string       `json:"nonce,omitempty"`
	Order wire.VMOrder `json:"order"`
	Stage stage        `json:"stage"`
	// Redacted says that there are secrets to keep out of what the guest writes.
	Redacted bool `json:"redacted,omitempty"`
	// Spare is what packages vm and egress call a VM that came from the pool.
	Spare string `json:"spare,omitempty"`
	// Frozen is since when the VM is paused.
	Frozen time.Time   `json:"frozen,omitzero"`
	Runs   []runRecord `json:"runs,omitempty"`
}

// A stage says how far a VM has got.
type stage string

const (
	claimed   stage = "claimed"   // it has never had a lease
	networked stage = "networked" // it may have sent
	started   stage = "started"   // its guest has answered
	sealed    stage = "sealed"    // its final counters are in the spool
	ended     stage = "ended"     // its last batch is in the spool
)

// A runRecord is a run whose end is not yet in the spool.
type runRecord struct {
	Order wire.RunOrder `json:"order"`
	// Began is set just before the command is started, and Deadline with it.
	Began      time.Time              `json:"began,omitzero"`
	Deadline   time.Time              `json:"deadline,omitzero"`
	Conditions []engagement.Condition `json:"conditions,omitempty"`
}

func (w *Worker) instancesDir() string { return filepath.Join(w.config.Dir, "vms") }

// A recordFile is a record, and the folder that keeps it.
type recordFile struct {
	dir  string
	warn func(what string, err error)

	mu     sync.Mutex
	record record
}

// save changes the record, and writes it.
func (f *recordFile) save(change func(*record)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.record)
	f.record.Version = recordVersion
	data, err := json.Marshal(f.record)
	if err != nil {
		return err
	}
	next := filepath.Join(f.dir, "record.next")
	if err := os.WriteFile(next, data, 0o600); err != nil {
		return err
	}
	return os.Rename(next, filepath.Join(f.dir, "record.json"))
}

// create makes the folder, with the record of a claim that is about to be made.
// It leaves a folder alone that is there already, since that may hold evidence.
func (f *recordFile) create(nonce string) error {
	if err := os.Mkdir(f.dir, 0o700); err != nil {
		return err
	}
	if err := f.save(func(r *record) { r.Nonce = nonce }); err != nil {
		return errors.Join(err, os.RemoveAll(f.dir))
	}
	return nil
}

// reach notes a stage whose loss would cost only detail after a crash.
func (f *recordFile) reach(s stage) {
	f.warn("write the VM's record", f.save(func(r *record) { r.Stage = s }))
}

func (f *recordFile) stage() stage {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.record.Stage
}

func (f *recordFile) nonce() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.record.Nonce
}

// readRecord returns the zero record if a crash left none that is whole.
func readRecord(dir string) (r record, err error) {
	data, err := os.ReadFile(filepath.Join(dir, "record.json"))
	if os.IsNotExist(err) || err == nil && !json.Valid(data) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if r.Version > recordVersion {
		return r, fmt.Errorf("%s has format %d, and this engage reads format %d; upgrade engage", dir, r.Version, recordVersion)
	}
	return r, err
}
