//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

// pageSize is the unit in which output is kept. One growing slice would need twice
// the memory while it is copied.
const pageSize = 32 << 10

// output is what a command printed. It is kept in memory, so a full disk loses none.
type output struct {
	limit int64

	mu       sync.Mutex
	pages    [2][][]byte // of standard output and standard error; all full but the last
	kept     int64
	printed  int64
	exit     *wire.Exit
	released bool
	changed  chan struct{} // closed and replaced at each change
}

func newOutput(limit int64) *output { return &output{limit: limit, changed: make(chan struct{})} }

func (o *output) notify() {
	close(o.changed)
	o.changed = make(chan struct{})
}

func (o *output) add(stream int, data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.printed += int64(len(data))
	if data = data[:min(int64(len(data)), o.limit-o.kept)]; len(data) == 0 {
		return
	}
	o.kept += int64(len(data))
	for pages := &o.pages[stream]; len(data) > 0; {
		if len(*pages) == 0 || len((*pages)[len(*pages)-1]) == pageSize {
			*pages = append(*pages, nil)
		}
		last := &(*pages)[len(*pages)-1]
		n := min(len(data), pageSize-len(*last))
		*last, data = append(*last, data[:n]...), data[n:]
	}
	o.notify()
}

func (o *output) finish(exit wire.Exit) {
	o.mu.Lock()
	defer o.mu.Unlock()
	exit.Cut = o.printed > o.kept
	o.exit = &exit
	o.notify()
}

func (o *output) endless() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.printed >= 4*o.limit
}

func (o *output) state() (size int64, ended bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.kept, o.exit != nil
}

func (o *output) release() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.exit == nil {
		return errors.New("the command is still running")
	}
	o.pages, o.kept, o.released = [2][][]byte{}, 0, true
	return nil
}

// pump keeps what f yields until it ends or its deadline passes, and calls done. It
// then goes on reading, so that processes in the background can go on writing.
func (o *output) pump(stream int, f *os.File, done func()) {
	defer f.Close()
	buf := make([]byte, pageSize)
	var err error
	for err == nil {
		var n int
		n, err = f.Read(buf)
		o.add(stream, buf[:n])
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		done()
		return
	}
	// On a busy guest, some of the command's own output may still wait in the pipe.
	const largestPipe = 1 << 20
	_ = control(f, func(fd int) error {
		for range largestPipe / pageSize {
			n, err := unix.Read(fd, buf)
			if n <= 0 {
				return err
			}
			o.add(stream, buf[:n])
		}
		return nil
	})
	done()
	_ = f.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, f)
}

// next returns what follows the offsets, a page of each stream at most. If there is
// nothing, it also returns the exit, or else a channel to wait on.
func (o *output) next(at [2]int64) (data [2][]byte, exit *wire.Exit, changed <-chan struct{}, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.released {
		return data, nil, nil, fmt.Errorf("the command's output is no longer kept: %w", fs.ErrNotExist)
	}
	for stream, pages := range o.pages {
		if page, rest := at[stream]/pageSize, at[stream]%pageSize; page < int64(len(pages)) && rest < int64(len(pages[page])) {
			data[stream] = pages[page][rest:]
		}
	}
	if len(data[0])+len(data[1]) > 0 {
		return data, nil, nil, nil
	}
	return data, o.exit, o.changed, nil
}

// send streams the output to the host until the command ends or the host leaves.
func (o *output) send(c *call) error {
	at := [2]int64{max(c.Stdout, 0), max(c.Stderr, 0)}
	left := make(chan struct{})
	go func() {
		_, _ = c.in.ReadByte() // the host sends nothing more
		close(left)
	}()
	for {
		data, exit, changed, err := o.next(at)
		if c.reply.Exit = exit; exit != nil || err != nil {
			return err
		}
		for stream, kind := range []wire.Kind{wire.Data, wire.Stderr} {
			if _, err := (wire.Writer{W: c.conn, Kind: kind}).Write(data[stream]); err != nil {
				return err
			}
			at[stream] += int64(len(data[stream]))
		}
		if changed != nil {
			select {
			case <-changed:
			case <-left:
				return net.ErrClosed
			}
		}
	}
}
