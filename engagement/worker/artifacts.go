package worker

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/wire"
	"engage/findings"
	"engage/findings/formats"
	"engage/internal/sleep"
	"engage/vm"
)

// Limits on what one run leaves in its output folder. Scanners' reports have as many bytes again.
const (
	maxArtifacts     = 500
	maxArtifactBytes = 128 << 20
	// maxArtifactName, in JSON, keeps the news of a run's end within one message.
	maxArtifactName = 512
	// maxWords keeps what redaction covered in a report within one part.
	maxWords = wire.PartSize / 64
)

// How long a guest has to hand over its files, and how much of that is left
// once somebody waits for its VM to end.
const (
	collectPatience = 4 * time.Minute
	endingPatience  = 15 * time.Second
)

// A collection takes the files of the output folder that no run has taken yet.
type collection struct {
	vm *instance
	// since is the ID of a command, if only the files that changed after its start count.
	since string
	end   *wire.RunEnded
	// first, if set, is called before each file is spooled.
	first func()
}

// collect spools the files, and lists in end what it took and left. A pause
// costs none of them: it goes on when the VM is thawed.
func (c collection) collect(patience time.Duration) {
	v, end := c.vm, c.end
	ctx, cancel := context.WithCancel(v.w.life)
	defer cancel()
	defer context.AfterFunc(v.ctx, func() { time.AfterFunc(patience, cancel) })()

	left, err := c.attempt(ctx)
	for (errors.Is(err, vm.ErrPaused) || err != nil && v.guest.Paused()) && sleep.For(ctx, 100*time.Millisecond) == nil {
		left, err = c.attempt(ctx)
	}
	end.LeftOut = v.guest.Omissions(left)
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the guest did not hand them over in time")
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		end.LeftOut = append(end.LeftOut, engagement.Omission{Reason: v.clean(err.Error())})
	}
	if len(end.LeftOut) > 0 {
		end.Conditions = append(end.Conditions, engagement.ArtifactsWereCut)
	}
}

func (c collection) attempt(ctx context.Context) (left vm.Omissions, err error) {
	v := c.vm
	ctx, cancel := context.WithTimeout(ctx, collectPatience)
	defer cancel()
	redactor, err := v.guest.Secrets.Redactor(ctx)
	if err != nil {
		return nil, err
	}
	// What an earlier attempt has taken counts.
	limits := vm.Limits{Files: max(maxArtifacts-len(c.end.Artifacts), 1), Bytes: maxArtifactBytes, Since: c.since, Known: v.commands.wasCollected, Reserved: isReport}
	var long vm.Omissions
	left, err = v.guest.Files(ctx, vm.OutDir, limits, func(f vm.File, contents io.Reader) error {
		if f.Mode.IsDir() {
			return nil
		}
		if quoted, _ := json.Marshal(f.Name); len(quoted) > maxArtifactName {
			long.Add(vm.Omission{Name: f.Name, Reason: "the name is longer than an artifact's may be"})
			return nil
		}
		if c.first != nil {
			c.first()
		}
		if err := c.take(ctx, redactor, f.Name, contents); err != nil {
			return err
		}
		v.commands.noteCollected(f)
		return nil
	})
	return slices.Concat(left, long), err
}

// take spools one file, redacted. With a report goes, sealed, the words that
// redaction covered in it, so that the server can read it as the scanner wrote it.
func (c collection) take(ctx context.Context, redactor *secrets.Redactor, name string, contents io.Reader) error {
	v, end := c.vm, c.end
	file := bufio.NewReaderSize(contents, vm.HeadSize)
	if head, _ := file.Peek(vm.HeadSize); redactor.Empty() || !isReport(head) {
		return v.evidence.EmitFile(ctx, end, redactor.Text(name), redactor.Reader(file))
	}
	keys, err := v.guest.Secrets.Keys(ctx)
	if err != nil {
		return err
	}
	redacted, index := redactor.WordReader(file, maxWords), len(end.Artifacts)
	if err := v.evidence.EmitFile(ctx, end, redactor.Text(name), redacted); err != nil || len(redacted.Words) == 0 {
		return err
	}
	if len(redacted.Words) > maxWords {
		redacted.Words = redacted.Words[:maxWords]
		end.Artifacts[index].Warnings = []string{"a secret's value stands in it so often that its end was read with asterisks there"}
	}
	words, err := json.Marshal(redacted.Words)
	if err != nil {
		return err
	}
	sealed := keys.Recordings.Seal(wire.WordsBlob(wire.ArtifactBlob(end.Run, index)), words)
	return v.evidence.EmitBulk(ctx, wire.Batch{Part: &wire.ArtifactPart{Run: end.Run, Index: index, Words: true, Data: sealed}}, func() {})
}

// isReport reports whether a file that starts so is a scanner's.
func isReport(head []byte) bool {
	summary, err := formats.Read(bytes.NewReader(head), formats.Origin{}, findings.Handler{})
	return !errors.Is(err, findings.ErrNotReport) && summary.Format != "empty"
}

// closingPatience is how long the guest of a closed engagement has for what no run took.
const closingPatience = time.Minute

// collectLeftovers keeps the files that no run took as those of a run of their
// own, of which the server hears only if there are any.
func (v *instance) collectLeftovers() {
	end := &wire.RunEnded{Run: wire.LeftoversRun(v.id), State: engagement.RunFinished, ExitCode: new(0)}
	announce := sync.OnceFunc(func() { v.evidence.Emit(wire.Batch{Leftovers: &wire.None{}}) })
	collection{vm: v, end: end, first: announce}.collect(closingPatience)
	if len(end.Artifacts) > 0 || slices.ContainsFunc(end.LeftOut, func(o engagement.Omission) bool { return !o.Special }) {
		announce()
		v.evidence.Emit(wire.Batch{RunEnded: end})
	}
}

// wasCollected reports whether a run has taken this file as it is.
func (c *commands) wasCollected(f vm.File) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.collected[f]
}

func (c *commands) noteCollected(f vm.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.collected) > 10*maxArtifacts {
		clear(c.collected)
	}
	c.collected[f] = true
}
