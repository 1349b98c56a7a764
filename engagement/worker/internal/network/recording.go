package network

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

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

func (n *Network) recordingPath() string { return filepath.Join(n.Dir, "recording") }

// RecordingOf returns the path of a snapshot's recording.
func (h *Host) RecordingOf(snapshot string) string {
	return filepath.Join(h.Recordings, filepath.Base(snapshot))
}

func (n *Network) recordExchange(key secrets.Key, exchange []byte) error {
	sealed := key.Seal(recordingLabel, exchange)
	n.recording.Lock()
	defer n.recording.Unlock()
	f, err := os.OpenFile(n.recordingPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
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

// InheritRecording gives a fork that records or replays what its snapshot has.
// The fork then does not need the snapshot's, which may be destroyed first.
func (n *Network) InheritRecording() error {
	switch order := n.Order; {
	case order.Replay:
		return os.Link(n.Host.RecordingOf(order.Snapshot), n.recordingPath())
	case order.Record && order.Snapshot != "":
		_, err := copyRecording(n.Host.RecordingOf(order.Snapshot), n.recordingPath())
		return err
	}
	return nil
}

// KeepRecording gives a snapshot the VM's recording as it now is, and returns its size.
func (n *Network) KeepRecording(snapshot string) (int64, error) {
	if !n.Order.Record && !n.Order.Replay {
		return 0, nil
	}
	n.recording.Lock()
	defer n.recording.Unlock()
	return copyRecording(n.recordingPath(), n.Host.RecordingOf(snapshot))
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

// loadRecording returns what a fork replays. Forks that start together share one copy in memory.
func (n *Network) loadRecording(ctx context.Context, key secrets.Key) (*egress.Recording, error) {
	snapshot := n.Order.Snapshot
	return n.Host.replays.Get(ctx, snapshot, time.Minute, func() (*egress.Recording, error) {
		data, err := os.ReadFile(n.recordingPath())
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
		return egress.ReadRecording(exchanges)
	})
}
