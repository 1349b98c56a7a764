//go:build linux

package guest

import (
	"sync"

	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

// labels are those of the last request of each kind that had one. They are saved
// with the guest, so that the host need not give a fork what it has already.
type labels struct {
	mu   sync.Mutex
	byOp map[wire.Op]label
}

type label struct {
	text string
	// changed has the files that the request wrote, as they were then.
	changed map[string]unix.Timespec
}

// keep handles a request, and keeps its label if it succeeds.
func (l *labels) keep(c *call, handle func(*call) error) error {
	if c.Label == "" {
		return handle(c)
	}
	l.set(c.Op, label{})
	if err := handle(c); err != nil {
		return err
	}
	changed := map[string]unix.Timespec{}
	for _, name := range c.wrote {
		changed[name] = changeTime(name)
	}
	l.set(c.Op, label{c.Label, changed})
	return nil
}

func (l *labels) set(op wire.Op, to label) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byOp[op] = to
}

// holding returns a kind's label, unless a command has since touched one of its files.
func (l *labels) holding(op wire.Op) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, then := range l.byOp[op].changed {
		if changeTime(name) != then {
			return ""
		}
	}
	return l.byOp[op].text
}

func changeTime(name string) unix.Timespec {
	var info unix.Stat_t
	_ = unix.Lstat(name, &info) // zero for a file that is gone
	return info.Ctim
}
