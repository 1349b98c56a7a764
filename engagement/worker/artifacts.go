package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/vm"
)

// Limits on what one run leaves in its output folder.
const (
	maxArtifacts     = 500
	maxArtifactBytes = 128 << 20
	maxArtifactName  = 255
)

// How long a guest has to hand over its files, and how much of that is left
// once somebody waits for its VM to end.
const (
	collectPatience = 4 * time.Minute
	endingPatience  = 15 * time.Second
)

// collect spools the files that the run wrote to the output folder. A pause
// costs none of them: it goes on when the VM is thawed.
func (r *run) collect(end *wire.RunEnded) {
	b := r.box
	ctx, cancel := context.WithCancel(b.w.life)
	defer cancel()
	defer context.AfterFunc(b.ctx, func() { time.AfterFunc(endingPatience, cancel) })()

	whole, err := r.collectOnce(ctx, end)
	for (errors.Is(err, vm.ErrPaused) || err != nil && b.machine.Info().Paused) && sleep(ctx, 100*time.Millisecond) {
		whole, err = r.collectOnce(ctx, end)
	}
	if !whole || err != nil && !errors.Is(err, fs.ErrNotExist) {
		end.Conditions = append(end.Conditions, engagement.ArtifactsWereCut)
		b.log.Info("the output folder was not collected whole", "run", end.Run, "error", err)
	}
}

// collectOnce adds the files that no run has taken yet, and reports whether it left none out.
func (r *run) collectOnce(ctx context.Context, end *wire.RunEnded) (whole bool, err error) {
	b := r.box
	ctx, cancel := context.WithTimeout(ctx, collectPatience)
	defer cancel()

	// A VM that stays, or a fork, holds older runs' files too. What a run beside
	// this one has taken already is known by its looks.
	limits := vm.Limits{Files: maxArtifacts, Bytes: maxArtifactBytes}
	if order := b.record.Order; order.Kept || order.Snapshot != "" {
		limits.Since = r.execID()
	}
	whole = true
	skipped, err := b.files(ctx, vm.OutDir, limits, func(f vm.File, contents io.Reader) error {
		switch {
		case f.Mode.IsDir() || b.wasCollected(f):
			return nil
		case len(f.Name) > maxArtifactName:
			whole = false
			return nil
		}
		artifact, err := r.spoolArtifact(ctx, len(end.Artifacts), f.Name, contents)
		if err == nil {
			end.Artifacts = append(end.Artifacts, artifact)
			b.noteCollected(f)
		}
		return err
	})
	return whole && len(skipped) == 0, err
}

// wasCollected reports whether a run has taken this file as it is.
func (b *box) wasCollected(f vm.File) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	f.ModTime = f.ModTime.UTC()
	return b.collected[f]
}

func (b *box) noteCollected(f vm.File) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.collected) > 10*maxArtifacts {
		clear(b.collected)
	}
	f.ModTime = f.ModTime.UTC()
	b.collected[f] = true
}

func (r *run) spoolArtifact(ctx context.Context, index int, name string, contents io.Reader) (engagement.Artifact, error) {
	artifact, hash := engagement.Artifact{Name: name}, sha256.New()
	buffer := make([]byte, wire.PartSize)
	for part := 0; ; part++ {
		n, err := fill(contents, buffer)
		if n == 0 || err != nil {
			artifact.SHA256 = hex.EncodeToString(hash.Sum(nil))
			return artifact, err
		}
		hash.Write(buffer[:n])
		artifact.Size += int64(n)
		if err := r.box.emitBulk(ctx, wire.Batch{Part: &wire.ArtifactPart{Run: r.Order.ID, Index: index, Part: part, Data: buffer[:n]}}); err != nil {
			return artifact, err
		}
	}
}

// fill reads until the buffer is full or the stream is over. Unlike
// io.ReadFull, it does not let a stream that was cut off pass for a short one.
func fill(r io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = r.Read(buffer[n:])
		n += more
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}
