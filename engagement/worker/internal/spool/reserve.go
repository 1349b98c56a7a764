package spool

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// reserveBytes is room for the records of a worker's VMs, and for many batches on their way.
const reserveBytes = 16 << 20

// A Reserve is room that a worker holds on its disk, and gives up when that is
// full, so that what is running can still be recorded. It ends with the process.
type Reserve struct {
	Dir string

	mu   sync.Mutex
	file *os.File
	full bool
}

// DiskFull reports whether the disk has filled up, and has not had room again since.
func (r *Reserve) DiskFull() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	var fs unix.Statfs_t
	if unix.Statfs(r.Dir, &fs) != nil {
		return r.full
	}
	switch free := int64(fs.Bavail) * fs.Bsize; {
	case free < reserveBytes/16:
		r.file.Close()
		r.file, r.full = nil, true
	case free > 2*reserveBytes && r.file == nil:
		// A file system that cannot hold room back only makes the worker wait for some.
		if r.file, _ = os.CreateTemp(r.Dir, "reserve"); r.file != nil {
			_ = os.Remove(r.file.Name())
			_ = unix.Fallocate(int(r.file.Fd()), 0, 0, reserveBytes)
		}
		r.full = false
	}
	return r.full
}
