//go:build linux

package qemu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"engage/vm/internal/backend"
	"engage/vm/internal/sparse"
)

const (
	// copyName names both the job that copies the scratch disk and its target.
	copyName = "copy"
	// The descriptor sets of a save, above those of the command line.
	stateSet, diskSet = 100, 101
)

// Save implements backend.Backend. The files start as copies of those that the VM
// was restored from. The guest stands still only while its changed pages are
// copied: QEMU copies the disk's changes afterwards, as they were at the pause.
func (q *QEMU) Save(ctx context.Context, vm *backend.VM, dir string, hold backend.Hold) error {
	var files [3]*os.File
	for i, name := range []string{backend.StateFile, backend.MemoryFile, backend.DiskFile} {
		mode := os.O_RDWR
		if name == backend.StateFile {
			mode = os.O_WRONLY // QEMU takes a descriptor only in the mode that it would open it in
		}
		f, err := os.OpenFile(filepath.Join(dir, name), mode|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		defer f.Close()
		files[i] = f
	}
	state, memory, disk := files[0], files[1], files[2]
	size := int64(vm.MemoryMiB) << 20
	err := memory.Truncate(size)
	if err == nil && !vm.Cold {
		err = sparse.Copy(memory, filepath.Join(vm.From, backend.MemoryFile))
	}
	if err := errors.Join(err, sparse.Copy(disk, filepath.Join(vm.From, backend.DiskFile))); err != nil {
		return err
	}

	m, err := dial(ctx, vm)
	if err != nil {
		return err
	}
	defer m.close()
	guest, err := openMapping(m.pid, vm.UID, size)
	if err != nil {
		return err
	}
	defer guest.close()

	call := func(name string, arguments object, files ...*os.File) func() error {
		return func() error { return m.call(name, arguments, nil, files...) }
	}
	capture := func() error {
		return hold(
			call("stop", nil),
			// Despite its name this needs no Xen. It is the one command that leaves out memory.
			call("xen-save-devices-state", object{"filename": fdset(stateSet), "live": false}),
			func() error { return guest.copyChanged(memory) },
			call("blockdev-backup", object{"job-id": copyName, "device": "scratch", "target": copyName, "sync": "top", "auto-dismiss": false}),
			call("cont", nil))
	}
	return backend.Steps(
		call("add-fd", object{"fdset-id": stateSet}, state),
		call("add-fd", object{"fdset-id": diskSet}, disk),
		call("blockdev-add", object{"node-name": copyName, "driver": "raw", "cache": object{"no-flush": true},
			"file": object{"driver": "file", "locking": "off", "filename": fdset(diskSet)}}),
		capture, m.finishCopy, m.abandonCopy)
}

func fdset(id int) string { return fmt.Sprintf("/dev/fdset/%d", id) }

// finishCopy waits for the copy of the disk, if one is under way.
func (m *monitor) finishCopy() error {
	for ; ; time.Sleep(2 * time.Millisecond) {
		var jobs []struct{ Status, Error string }
		if err := m.call("query-jobs", nil, &jobs); err != nil || len(jobs) == 0 {
			return err
		}
		if jobs[0].Status != "concluded" {
			continue
		}
		if err := m.call("job-dismiss", object{"id": copyName}, nil); err != nil || jobs[0].Error == "" {
			return err
		}
		return fmt.Errorf("copying the scratch disk: %.200q", jobs[0].Error)
	}
}

// abandonCopy takes back whatever a save gave QEMU, however far it got. QEMU
// refuses the steps that have nothing to undo.
func (m *monitor) abandonCopy() error {
	_ = m.call("job-cancel", object{"id": copyName}, nil)
	_ = m.finishCopy()
	_ = m.call("blockdev-del", object{"node-name": copyName}, nil)
	_ = m.call("remove-fd", object{"fdset-id": stateSet}, nil)
	_ = m.call("remove-fd", object{"fdset-id": diskSet}, nil)
	return m.call("query-status", nil, nil)
}
