//go:build linux

package qemu

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"engage/vm/internal/backend"
	"engage/vm/internal/sparse"
)

const memoryName = "engage-guest-memory"

// memories holds the memory of saved VMs as sealed files in RAM, for their forks
// to share. QEMU before 8.2 opens its memory file for writing even to map it
// privately: given the file itself, one escaped guest could change what every
// later VM starts from. The kernel lets nobody write to a sealed file.
type memories struct {
	mu    sync.Mutex
	byDir map[string]*memory
}

type memory struct {
	mu   sync.Mutex // held while loading, which must not hold up other VMs
	file *os.File
}

// open returns a new descriptor for the memory that vm starts with.
func (c *memories) open(vm *backend.VM) (*os.File, error) {
	if vm.Cold {
		return sealed(func(f *os.File) error { return f.Truncate(int64(vm.MemoryMiB) << 20) })
	}
	c.mu.Lock()
	if c.byDir == nil {
		c.byDir = map[string]*memory{}
	}
	m := c.byDir[vm.From]
	if m == nil {
		m = &memory{}
		c.byDir[vm.From] = m
	}
	c.mu.Unlock()

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.file == nil {
		f, err := sealed(func(f *os.File) error { return sparse.Copy(f, filepath.Join(vm.From, backend.MemoryFile)) })
		if err != nil {
			return nil, err
		}
		m.file = f
	}
	return os.Open(fmt.Sprintf("/proc/self/fd/%d", m.file.Fd()))
}

func (c *memories) forget(dir string) {
	c.mu.Lock()
	m := c.byDir[dir]
	delete(c.byDir, dir)
	c.mu.Unlock()
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.file.Close()
		m.file = nil
	}
}

func sealed(fill func(*os.File) error) (*os.File, error) {
	fd, err := unix.MemfdCreate(memoryName, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), memoryName)
	if err = fill(f); err == nil {
		_, err = unix.FcntlInt(f.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("loading a guest's memory: %w", err)
	}
	return f, nil
}

// A mapping is a guest's memory inside a running QEMU.
type mapping struct {
	mem, pagemap *os.File
	start, size  int64
}

// openMapping finds the guest's memory in process pid, which must belong to uid:
// a number is never enough to read another process by.
func openMapping(pid, uid int, size int64) (*mapping, error) {
	proc, err := os.OpenRoot(fmt.Sprintf("/proc/%d", pid))
	if err != nil {
		return nil, err
	}
	defer proc.Close()
	status, err := proc.ReadFile("status")
	if err != nil || !strings.Contains(string(status), fmt.Sprintf("\nUid:\t%d\t", uid)) {
		return nil, errors.Join(errors.New("the process behind the monitor is not this VM's"), err)
	}
	maps, err := proc.Open("maps")
	if err != nil {
		return nil, err
	}
	defer maps.Close()
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		var start, end int64
		_, err := fmt.Sscanf(lines.Text(), "%x-%x", &start, &end)
		if err != nil || end-start != size || !strings.Contains(lines.Text(), "/memfd:"+memoryName) {
			continue
		}
		m := &mapping{start: start, size: size}
		if m.mem, err = proc.Open("mem"); err != nil {
			return nil, err
		}
		if m.pagemap, err = proc.Open("pagemap"); err != nil {
			m.mem.Close()
			return nil, err
		}
		return m, nil
	}
	return nil, errors.New("QEMU has not mapped the guest's memory")
}

func (m *mapping) close() {
	m.mem.Close()
	m.pagemap.Close()
}

// copyChanged writes the pages that the guest has changed to the same offsets in
// dst. In a private mapping those are the pages that no longer belong to the file:
// see the kernel's Documentation/admin-guide/mm/pagemap.rst.
func (m *mapping) copyChanged(dst io.WriterAt) error {
	const present, swapped, fromFile = 1 << 63, 1 << 62, 1 << 61
	page := int64(os.Getpagesize())
	pages := m.size / page
	entries := make([]byte, pages*8)
	if _, err := m.pagemap.ReadAt(entries, m.start/page*8); err != nil {
		return err
	}
	changed := func(i int64) bool {
		entry := binary.NativeEndian.Uint64(entries[i*8:])
		return entry&(present|swapped) != 0 && entry&fromFile == 0
	}
	buf := make([]byte, sparse.MaxRun)
	for first := int64(0); first < pages; {
		end := first
		for end < pages && (end-first)*page < sparse.MaxRun && changed(end) {
			end++
		}
		if end == first {
			first++
			continue
		}
		data := buf[:(end-first)*page]
		if _, err := m.mem.ReadAt(data, m.start+first*page); err != nil {
			return err
		}
		if _, err := dst.WriteAt(data, first*page); err != nil {
			return err
		}
		first = end
	}
	return nil
}
