package local

import (
	"fmt"
	"syscall"

	"github.com/dustin/go-humanize"
)

// leastRoom is a segment of Postgres' log, without which it cannot go on.
const leastRoom = 16 << 20

// CheckRoom reports a database whose disk is full.
func (s Stack) CheckRoom() error {
	dir := s.path("postgres", "data")
	var stat syscall.Statfs_t
	if syscall.Statfs(dir, &stat) != nil {
		return nil //nolint:nilerr // there is no database yet
	}
	free := stat.Bavail * uint64(stat.Bsize)
	if free >= leastRoom && (stat.Files == 0 || stat.Ffree > 0) {
		return nil
	}
	return fmt.Errorf("the database's disk is full: %s has %s and %d inodes free; nothing is sent that cannot be recorded, so make room there", dir, humanize.IBytes(free), stat.Ffree)
}
