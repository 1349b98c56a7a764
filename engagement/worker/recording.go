package worker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"weak"

	"engage/egress"
	"engage/engagement/internal/secrets"
)

// A recording is a file of exchanges, each sealed with the engagement's key and
// led by its length in four bytes. A VM's is vms/ID/recording, and a snapshot's
// is recordings/ID.
const (
	maxRecording   = 128 << 20
	recordingLabel = "recording"
)

func (b *box) recordingPath() string { return filepath.Join(b.dir, "recording") }

func (w *Worker) recordingOf(snapshot string) string {
	return filepath.Join(w.config.Dir, "recordings", filepath.Base(snapshot))
}

func (b *box) recordExchange(key secrets.Key, exchange []byte) error {
	sealed := key.Seal(recordingLabel, exchange)
	b.recording.Lock()
	defer b.recording.Unlock()
	f, err := os.OpenFile(b.recordingPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if size+int64(len(sealed)) > maxRecording {
		return fmt.Errorf("a recording may hold %d MiB", maxRecording>>20)
	}
	if _, err := f.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(sealed))), sealed...)); err != nil {
		return errors.Join(err, f.Truncate(size)) // half an entry would spoil those after it
	}
	return nil
}

// inheritRecording gives a fork that records or replays what its snapshot has.
// The fork then does not need the snapshot's, which may be destroyed first.
func (b *box) inheritRecording() error {
	switch order := b.record.Order; {
	case order.Replay:
		return os.Link(b.w.recordingOf(order.Snapshot), b.recordingPath())
	case order.Record && order.Snapshot != "":
		_, err := copyRecording(b.w.recordingOf(order.Snapshot), b.recordingPath())
		return err
	}
	return nil
}

// keepRecording gives a snapshot the VM's recording as it now is, and returns its size.
func (b *box) keepRecording(snapshot string) (int64, error) {
	if !b.record.Order.Record && !b.record.Order.Replay {
		return 0, nil
	}
	b.recording.Lock()
	defer b.recording.Unlock()
	return copyRecording(b.recordingPath(), b.w.recordingOf(snapshot))
}

// copyRecording takes one that does not exist for an empty one.
func copyRecording(from, to string) (size int64, err error) {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return 0, err
	}
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	src, err := os.Open(from)
	if err == nil {
		defer src.Close()
		size, err = io.Copy(dst, src)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return size, errors.Join(err, dst.Sync(), dst.Close())
}

// removeSnapshot removes the recording first, since only the snapshot would be missed.
func (w *Worker) removeSnapshot(id string) error {
	if err := os.RemoveAll(w.recordingOf(id)); err != nil {
		return err
	}
	return w.host.RemoveSnapshot(id)
}

// replays are the recordings in memory, by snapshot, for as long as a fork uses them.
type replays struct {
	mu     sync.Mutex
	loaded map[string]weak.Pointer[egress.Recording]
}

func (b *box) loadRecording(key secrets.Key) (*egress.Recording, error) {
	rs, snapshot := &b.w.replays, b.record.Order.Snapshot
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.loaded[snapshot].Value(); r != nil {
		return r, nil
	}
	data, err := os.ReadFile(b.recordingPath())
	if err != nil {
		return nil, err
	}
	var exchanges [][]byte
	for len(data) > 0 {
		if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
			return nil, fmt.Errorf("the recording of %s is cut short", snapshot)
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		exchange, err := key.Open(recordingLabel, data[4:end])
		if err != nil {
			return nil, fmt.Errorf("the recording of %s cannot be read: %w", snapshot, err)
		}
		exchanges, data = append(exchanges, exchange), data[end:]
	}
	r, err := egress.ReadRecording(exchanges)
	if err != nil {
		return nil, err
	}
	if rs.loaded == nil {
		rs.loaded = map[string]weak.Pointer[egress.Recording]{}
	}
	maps.DeleteFunc(rs.loaded, func(_ string, p weak.Pointer[egress.Recording]) bool { return p.Value() == nil })
	rs.loaded[snapshot] = weak.Make(r)
	return r, nil
}
