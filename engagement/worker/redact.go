package worker

import (
	"archive/tar"
	"context"
	"io"
	"log/slog"

	"engage/engagement"
	"engage/engagement/internal/secrets"
	"engage/vm"
)

// A redacted passes one of a command's streams on, without the secrets in it.
type redacted struct {
	out    *output
	stream *secrets.Stream
	// withheld says that it could not be redacted, and is dropped.
	withheld bool
}

func (r *run) redactedOutput(ctx context.Context, stream engagement.Stream) *redacted {
	return &redacted{out: &output{ctx: ctx, run: r, stream: stream}}
}

func (w *redacted) Write(p []byte) (int, error) {
	if r := w.out.run; w.stream == nil && !w.withheld {
		redactor, err := r.box.redactor(r.ctx)
		if w.stream, w.withheld = redactor.Stream(r.Order.Terminal != nil), err != nil; w.withheld {
			r.box.warn("redact a run's output, so it is dropped", err)
		}
	}
	if w.withheld {
		return len(p), nil
	}
	_, err := w.out.Write(w.stream.Next(p))
	return len(p), err
}

// finish passes on what was held back, once the command has ended. It reports whether the stream is whole.
func (w *redacted) finish() bool {
	if w.stream == nil || w.withheld {
		return !w.withheld
	}
	_, err := w.out.Write(w.stream.End())
	return err == nil
}

// files is Machine.Files, with names and contents redacted. Sizes do not change.
func (b *box) files(ctx context.Context, name string, limits vm.Limits, visit func(vm.File, io.Reader) error) (skipped []string, err error) {
	redactor, err := b.redactor(ctx)
	if err != nil {
		return nil, err
	}
	return b.machine.Files(ctx, name, limits, func(f vm.File, contents io.Reader) error {
		f.Name = redactor.Text(f.Name)
		return visit(f, redactor.Reader(contents))
	})
}

// copyOut writes what files yields as a tar archive.
func (b *box) copyOut(ctx context.Context, name string, w io.Writer) error {
	redactor, err := b.redactor(ctx)
	if err != nil {
		return err
	}
	if redactor.Empty() {
		_, err := b.machine.CopyOut(ctx, name, vm.Limits{}, w)
		return err
	}
	archive := tar.NewWriter(w)
	_, err = b.files(ctx, name, vm.Limits{}, func(f vm.File, contents io.Reader) error {
		h := &tar.Header{Name: f.Name, Mode: int64(f.Mode.Perm()), Size: f.Size, ModTime: f.ModTime}
		if f.Mode.IsDir() {
			h.Name += "/" // which makes it a folder
		}
		if err := archive.WriteHeader(h); err != nil {
			return err
		}
		_, err := io.Copy(archive, contents)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

// clean is the package's clean, for text that may also hold a secret.
func (b *box) clean(text string) string { return clean(b.vault.redact.Text(text)) }

// A redactedLog keeps secrets out of the errors that a box logs, which may quote its guest.
type redactedLog struct {
	slog.Handler
	redactor *secrets.Redactor
}

func (l redactedLog) Handle(ctx context.Context, in slog.Record) error {
	out := slog.NewRecord(in.Time, in.Level, in.Message, in.PC)
	for a := range in.Attrs {
		if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			a = slog.String(a.Key, l.redactor.Text(a.Value.String()))
		}
		out.AddAttrs(a)
	}
	return l.Handler.Handle(ctx, out)
}
