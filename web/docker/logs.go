package docker

import (
	"bufio"
	"bytes"
	"context"
	"engage/engagement"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A logReader picks and stamps the lines of a container's log.
type logReader struct {
	output
	since, until time.Time
	stamp        bool
	// tail is how many lines of the past are wanted, or -1 for all. They wait in held.
	tail int
	held []engagement.Chunk
	// midLine says of each stream that its last piece did not end a line.
	midLine map[engagement.Stream]bool
}

func newLogReader(r *http.Request, tty bool) (*logReader, error) {
	l := &logReader{output: output{tty: tty, stdout: flag(r, "stdout"), stderr: flag(r, "stderr")}, stamp: flag(r, "timestamps"), tail: -1, midLine: map[engagement.Stream]bool{}}
	if !l.stdout && !l.stderr {
		return nil, invalid("you must choose at least one stream")
	}
	if lines, err := strconv.Atoi(r.URL.Query().Get("tail")); err == nil && lines >= 0 {
		l.tail = lines
	}
	for name, into := range map[string]*time.Time{"since": &l.since, "until": &l.until} {
		text := r.URL.Query().Get(name)
		if text == "" || text == "0" {
			continue
		}
		after, err := time.ParseDuration(text + "s")
		if err != nil || strings.Trim(text, "0123456789.") != "" {
			return nil, invalid("%s: %.40q is not a time in seconds since 1970", name, text)
		}
		*into = time.Unix(0, int64(after))
	}
	return l, nil
}

func (l *logReader) take(out engagement.Output) error {
	for _, chunk := range out.Chunks {
		if !l.wants(chunk.Stream) || chunk.At.Before(l.since) || !l.until.IsZero() && chunk.At.After(l.until) {
			continue
		}
		for line := range bytes.Lines(chunk.Data) {
			chunk.Data = line
			if err := l.line(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

// line takes a line, or a piece of one.
func (l *logReader) line(piece engagement.Chunk) error {
	continues := l.midLine[piece.Stream]
	l.midLine[piece.Stream] = !bytes.HasSuffix(piece.Data, []byte("\n"))
	if l.stamp && !continues {
		piece.Data = slices.Concat([]byte(piece.At.UTC().Format("2006-01-02T15:04:05.000000000Z ")), piece.Data)
	}
	switch last := len(l.held) - 1; {
	case l.tail < 0:
		return l.write(piece.Stream, piece.Data)
	case continues && last >= 0 && l.held[last].Stream == piece.Stream:
		l.held[last].Data = append(l.held[last].Data, piece.Data...)
	default:
		l.held = append(l.held, piece)
		l.held = l.held[max(0, len(l.held)-l.tail):]
	}
	return nil
}

// release writes the lines that were held, and holds no more.
func (l *logReader) release() error {
	l.tail = -1
	for _, line := range l.held {
		if err := l.write(line.Stream, line.Data); err != nil {
			return err
		}
	}
	return nil
}

func (d *daemon) logs(w http.ResponseWriter, r *http.Request, c *container) error {
	l, err := newLogReader(r, c.config.Tty)
	if err != nil {
		return err
	}
	d.mu.Lock()
	starts := slices.Clone(c.starts)
	d.mu.Unlock()
	w.Header().Set("Content-Type", l.contentType())
	buffer := bufio.NewWriter(w)
	l.w = buffer
	flush := func() error {
		if err := buffer.Flush(); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	}
	if err := l.copy(r.Context(), starts, flag(r, "follow"), flush); err != nil {
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
	return nil
}

func (l *logReader) copy(ctx context.Context, starts []*process, follow bool, flush func() error) error {
	var chunks int // of the last process
	for _, p := range starts {
		chunks = 0
		err := p.read(ctx, 0, false, func(out engagement.Output) error {
			chunks += len(out.Chunks)
			return l.take(out)
		})
		if err != nil {
			return err
		}
	}
	if err := l.release(); err != nil {
		return err
	}
	if err := flush(); err != nil || !follow || len(starts) == 0 {
		return err
	}
	return starts[len(starts)-1].read(ctx, chunks, true, func(out engagement.Output) error {
		if err := l.take(out); err != nil {
			return err
		}
		return flush()
	})
}
