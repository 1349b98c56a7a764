//go:build linux

package vm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"engage/internal/disk"
	"engage/vm/internal/backend"
	"engage/vm/internal/keeper"
)

// trialTime is several times what a boot takes under a KVM that works. One that
// does not, as in some nested hosts, opens well and then hangs.
const trialTime = 8 * time.Second

// AnyBackend, as Config.Backend, is the first that boots a guest, even if that is emulation.
const AnyBackend = "any"

// errUndecided stands in for emulation that nobody has asked for.
var errUndecided = errors.New("it is slow and no hardware boundary, so it is used only on request; mend KVM, or set ENGAGE_BACKEND=any")

// choose sets the host's back end.
func (h *Host) choose(ctx context.Context) error {
	if name := h.config.Backend; name != "" && name != AnyBackend {
		b, err := openBackend(ctx, h.config, name)
		h.backend = b
		return err
	}
	for _, c := range candidates {
		b, err := c.open(ctx, h.config)
		if err == nil && b.Info().Hardware {
			var failure string
			if failure, err = h.trial(ctx, b); err != nil {
				return err
			} else if failure != "" {
				err = errors.New(failure)
			}
		} else if err == nil && h.config.Backend != AnyBackend {
			err = errUndecided
		}
		if err == nil {
			h.backend, h.config.Backend = b, c.name
			return nil
		}
		h.notices = append(h.notices, fmt.Sprintf("%s: %v", c.name, err))
	}
	return fmt.Errorf("nothing can run a VM here: %s", strings.Join(h.notices, "; "))
}

func openBackend(ctx context.Context, config Config, name string) (backend.Backend, error) {
	names := []string{AnyBackend}
	for _, c := range candidates {
		if c.name == name {
			return c.open(ctx, config)
		}
		names = append(names, c.name)
	}
	return nil, fmt.Errorf("there is no back end %.40q; choose from %s", name, strings.Join(names, ", "))
}

type verdict struct {
	Failure string `json:"failure,omitempty"`
	Hung    bool   `json:"hung,omitempty"`
}

// trialPath is where the verdict on b is kept until the host restarts.
func trialPath(config Config, b backend.Backend) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	key := sha256.Sum256(fmt.Append(boot, b.Info()))
	return filepath.Join(config.Cache, templatesDir, fmt.Sprintf("trial.%x.json", key[:8]))
}

// failedTrial returns why b failed its last trial, if it has had one and did.
func failedTrial(config Config, b backend.Backend) error {
	var last verdict
	if keeper.ReadRecord(trialPath(config, b), &last) == nil && last.Failure != "" {
		return errors.New(last.Failure)
	}
	return nil
}

// trial returns why b boots no guest, or "" if it does.
func (h *Host) trial(ctx context.Context, b backend.Backend) (failure string, err error) {
	path := trialPath(h.config, b)
	lock, err := disk.Lock(ctx, h.templateDir("trial.lock"), disk.Forever)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	// A failure that came quickly may have been mended, and costs little to repeat.
	var last verdict
	if keeper.ReadRecord(path, &last) == nil && (last.Failure == "" || last.Hung || h.config.Image == nil) {
		return last.Failure, nil
	}
	if h.config.Image == nil {
		return "", errors.New("choosing a back end takes an image to boot; run `engage image build`")
	}
	if err := needSpace(h.config.Dir, minFreeSpace); err != nil {
		return "", err // which is no fault of the back end's
	}
	trial, cancel := context.WithTimeoutCause(ctx, trialTime, fmt.Errorf("no answer within %v", trialTime))
	defer cancel()
	m, err := h.boot(trial, b, h.config.Image, Size{MemoryMiB: 256, CPUs: 1, DiskMiB: 64}, time.Minute)
	if err != nil {
		failure = fmt.Sprintf("a trial boot failed (remove %s to try again): %v", path, err)
	} else if err := m.Destroy(ctx); err != nil {
		return "", err
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	return failure, keeper.WriteRecord(path, verdict{failure, trial.Err() != nil})
}

// cpuModel names what a saved guest has come to rely on: the model, and a hash of
// its features.
func cpuModel() string {
	data, _ := os.ReadFile("/proc/cpuinfo")
	first, _, _ := strings.Cut(string(data), "\n\n")
	fields := map[string]string{}
	for line := range strings.Lines(first) {
		key, value, _ := strings.Cut(line, ":")
		fields[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	features := sha256.Sum256([]byte(fields["flags"]))
	return fmt.Sprintf("%s (family %s, model %s, features %x)", fields["model name"], fields["cpu family"], fields["model"], features[:4])
}
