package worker

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"engage/egress"
	"engage/engagement"
	"engage/engagement/internal/wire"
)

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
