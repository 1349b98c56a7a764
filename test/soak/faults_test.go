package soak_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// diskSize has room for every VM's scratch disk. Only what is written takes memory.
const diskSize = "256g"

// periods are stretches of time, of which the last may still be open.
type periods struct {
	mu   sync.Mutex
	list [][2]time.Time
}

func (p *periods) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.list = append(p.list, [2]time.Time{time.Now(), time.Now().AddDate(1, 0, 0)})
}

func (p *periods) end(at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.list[len(p.list)-1][1] = at
}

func (p *periods) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.list = nil
}

func (p *periods) overlap(from, until time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.list, func(is [2]time.Time) bool { return until.After(is[0]) && from.Before(is[1]) })
}

// aftermath is how long after a fault work may still fail for it.
const aftermath = 3 * time.Second

// causeFaults repeats each fault every five minutes, or once in a shorter soak.
// At full length the database stalls for longer than a worker's authority lasts.
func (s *soak) causeFaults() {
	round, began := min(*duration, 5*time.Minute), time.Now()
	for i := range int(*duration / round) {
		until := func(percent int) { time.Sleep(time.Until(began.Add(round / 100 * time.Duration(100*i+percent)))) }
		until(30)
		s.fault("full disk", func() { s.fillDisk(round * 7 / 100) })
		until(65)
		s.fault("slow Postgres", func() {
			for range 5 {
				s.stallPostgres(round / 100)
				time.Sleep(round / 1000)
			}
			s.stallPostgres(round * 12 / 100)
		})
	}
}

func (s *soak) fault(name string, cause func()) {
	s.faults.begin()
	cause()
	s.faults.end(time.Now().Add(aftermath))
	s.count("fault: " + name)
}

// fillDisk takes every free block, and each that comes free for a time.
func (s *soak) fillDisk(d time.Duration) {
	var fs syscall.Statfs_t
	resize := func(size string) error { return syscall.Mount("", s.disk(), "", syscall.MS_REMOUNT, "size="+size) }
	if err := errors.Join(syscall.Statfs(s.disk(), &fs), resize(fmt.Sprint(int64(fs.Blocks-fs.Bfree)*fs.Bsize+128<<20))); err != nil {
		s.Error(err)
		return
	}
	ballast, err := os.Create(filepath.Join(s.disk(), "ballast"))
	if err != nil {
		s.Error(err)
		return
	}
	defer func() {
		if err := errors.Join(ballast.Close(), os.Remove(ballast.Name()), resize(diskSize)); err != nil {
			s.Error(err)
		}
	}()
	block := make([]byte, 1<<20)
	fill := func() (err error) {
		for err == nil {
			_, err = ballast.Write(block)
		}
		return err
	}
	err = fill()
	for until := time.Now().Add(d); errors.Is(err, syscall.ENOSPC) && time.Now().Before(until); time.Sleep(10 * time.Millisecond) {
		err = fill()
	}
	if !errors.Is(err, syscall.ENOSPC) {
		s.Errorf("filling the disk: %v", err)
	}
}

func (s *soak) stallPostgres(d time.Duration) {
	pids := s.stack.PostgresPIDs()
	if len(pids) == 0 {
		s.Error("Postgres is not running")
	}
	for _, pid := range pids {
		if p, err := os.FindProcess(pid); err == nil && p.Signal(syscall.SIGSTOP) == nil { // a session may have ended
			defer p.Signal(syscall.SIGCONT) //nolint:errcheck // it cannot end while it is stopped
		}
	}
	time.Sleep(d)
}
