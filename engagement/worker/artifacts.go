package worker

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"engage/egress"
	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/internal/sleep"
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
	v := r.vm
	ctx, cancel := context.WithCancel(v.w.life)
	defer cancel()
	defer context.AfterFunc(v.ctx, func() { time.AfterFunc(endingPatience, cancel) })()

	whole, err := r.collectOnce(ctx, end)
	for (errors.Is(err, vm.ErrPaused) || err != nil && v.guest.Info().Paused) && sleep.For(ctx, 100*time.Millisecond) == nil {
		whole, err = r.collectOnce(ctx, end)
	}
	if !whole || err != nil && !errors.Is(err, fs.ErrNotExist) {
		end.Conditions = append(end.Conditions, engagement.ArtifactsWereCut)
		v.warn("collect all of the output folder", err)
	}
}

// collectOnce adds the files that no run has taken yet, and reports whether it left none out.
func (r *run) collectOnce(ctx context.Context, end *wire.RunEnded) (whole bool, err error) {
	v := r.vm
	ctx, cancel := context.WithTimeout(ctx, collectPatience)
	defer cancel()

	// A VM that stays, or a fork, holds older runs' files too. What a run beside
	// this one has taken already is known by its looks.
	limits := vm.Limits{Files: maxArtifacts, Bytes: maxArtifactBytes}
	if order := v.order; order.Kept || order.Snapshot != "" {
		limits.Since = r.execID()
	}
	whole = true
	skipped, err := v.guest.RedactedFiles(ctx, vm.OutDir, limits, func(f vm.File, contents io.Reader) error {
		switch {
		case f.Mode.IsDir() || v.commands.wasCollected(f):
			return nil
		case len(f.Name) > maxArtifactName:
			whole = false
			return nil
		}
		err := v.evidence.EmitFile(ctx, end, f.Name, contents)
		if err == nil {
			v.commands.noteCollected(f)
		}
		return err
	})
	return whole && len(skipped) == 0, err
}

// wasCollected reports whether a run has taken this file as it is.
func (c *commands) wasCollected(f vm.File) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.ModTime = f.ModTime.UTC()
	return c.collected[f]
}

func (c *commands) noteCollected(f vm.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.collected) > 10*maxArtifacts {
		clear(c.collected)
	}
	f.ModTime = f.ModTime.UTC()
	c.collected[f] = true
}

// A capture keeps a run's packets. The host takes them, so a guest cannot edit them.
type capture struct {
	file    *os.File
	packets *egress.Capture
	// late says that the command had begun under an earlier worker.
	late bool
}

// startCapture returns nil if the run asks for none, or has no network.
func (r *run) startCapture() (*capture, error) {
	v := r.vm
	if r.Order.PcapBytes == 0 || v.network.Network == nil {
		return nil, nil
	}
	file, err := os.CreateTemp(v.dir, "capture")
	if err != nil {
		return nil, err
	}
	c := &capture{file: file, late: !r.Began.IsZero()}
	// Without a name, it cannot outlive a crash.
	if err = os.Remove(file.Name()); err == nil {
		c.packets, err = v.network.Capture(file, r.Order.PcapBytes)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return c, nil
}

func (c *capture) discard() {
	if c != nil {
		_, _ = c.packets.Stop() // keep has reported it, if it matters
		c.file.Close()
	}
}

// keep ends the capture and spools it as the run's last artifact.
func (c *capture) keep(r *run, end *wire.RunEnded) {
	if c == nil {
		return
	}
	// The name is the host's, so that a guest's file cannot pass for the capture.
	taken := func(name string) int {
		return slices.IndexFunc(end.Artifacts, func(a engagement.Artifact) bool { return a.Name == name })
	}
	if i := taken(engagement.PcapName); i >= 0 {
		name := "guest-" + engagement.PcapName
		for taken(name) >= 0 {
			name = "guest-" + name
		}
		end.Artifacts[i].Name = name
	}

	ctx, cancel := context.WithTimeout(r.vm.w.life, time.Minute)
	defer cancel()
	result, err := c.packets.Stop()
	redactor, unknown := r.vm.guest.Secrets.Redactor(ctx)
	if err = errors.Join(err, unknown); err == nil {
		err = r.vm.evidence.EmitFile(ctx, end, engagement.PcapName, redactor.Reader(io.NewSectionReader(c.file, 0, r.Order.PcapBytes)))
	}
	r.vm.warn("keep the run's capture", err)
	if err != nil || c.late || result.Omitted > 0 {
		end.Conditions = append(end.Conditions, engagement.CaptureWasCut)
	}
}
