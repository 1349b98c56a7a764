package docker

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	"engage/engagement"
)

// An output writes a process's two streams as Docker does: as they are from a
// terminal, and otherwise each piece behind its stream's number and its length.
type output struct {
	w                   io.Writer
	tty, stdout, stderr bool
}

func (o output) contentType() string {
	if o.tty {
		return "application/vnd.docker.raw-stream"
	}
	return "application/vnd.docker.multiplexed-stream"
}

func (o output) wants(stream engagement.Stream) bool {
	if stream == engagement.Stderr && !o.tty {
		return o.stderr
	}
	return o.stdout
}

func (o output) write(stream engagement.Stream, data []byte) error {
	if len(data) == 0 || !o.wants(stream) {
		return nil
	}
	if !o.tty {
		header := []byte{1, 0, 0, 0}
		if stream == engagement.Stderr {
			header[0] = 2
		}
		data = append(binary.BigEndian.AppendUint32(header, uint32(len(data))), data...)
	}
	_, err := o.w.Write(data)
	return err
}

// relay writes the chunks but for what seen counts as written, and at the end the remark.
func (o output) relay(out engagement.Output, seen engagement.Run) error {
	for _, chunk := range out.Chunks {
		before := seen.StdoutBytes
		if chunk.Stream == engagement.Stderr {
			before = seen.StderrBytes
		}
		if chunk.Offset < before {
			continue
		}
		if err := o.write(chunk.Stream, chunk.Data); err != nil {
			return err
		}
	}
	if !out.Done {
		return nil
	}
	return o.write(engagement.Stderr, []byte(remark(out.Run)))
}

// hijack takes over the connection, for bytes in both directions.
func hijack(w http.ResponseWriter, r *http.Request, contentType string) (net.Conn, *bufio.Reader, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, nil, err
	}
	head := "HTTP/1.1 200 OK\r\n"
	if r.Header.Get("Upgrade") != "" {
		head = "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
	}
	_, _ = fmt.Fprintf(conn, "%sContent-Type: %s\r\n\r\n", head, contentType) // the next write fails too
	return conn, buffered.Reader, nil
}

// attach joins a client to the container's process, or to its next one.
func (d *daemon) attach(w http.ResponseWriter, r *http.Request, c *container) error {
	d.mu.Lock()
	at, running := len(c.starts), c.running()
	d.mu.Unlock()
	logs, stream := flag(r, "logs"), flag(r, "stream")
	if running != nil || logs && at > 0 {
		at--
	}
	var seen engagement.Run
	if running != nil && !logs {
		var err error
		if seen, err = d.Client.Run(r.Context(), running.run); err != nil {
			return err
		}
	}
	out := output{tty: c.config.Tty, stdout: flag(r, "stdout"), stderr: flag(r, "stderr")}
	conn, input, err := hijack(w, r, out.contentType())
	if err != nil {
		return err
	}
	defer conn.Close()
	out.w = conn

	var p *process
	_ = d.await(d.life, c, func() bool { // if the socket closes, there is no process
		if at < len(c.starts) {
			p = c.starts[at]
		}
		return p != nil || !stream
	})
	if p == nil {
		return nil
	}
	if stream && flag(r, "stdin") && c.config.OpenStdin {
		go d.feed(p, input, c.config.StdinOnce && !c.config.Tty)
	}
	// As in Docker, the process goes on if the client leaves.
	_ = p.read(d.life, 0, stream, func(o engagement.Output) error { return out.relay(o, seen) })
	return nil
}

// read passes on the output after a chunk: to the process's end, or else what there is so far.
func (p *process) read(ctx context.Context, after int, follow bool, handle func(engagement.Output) error) error {
	if follow {
		_, err := p.client.Follow(ctx, p.run, after, handle)
		return err
	}
	for {
		out, err := p.client.Output(ctx, p.run, after, 0)
		if err != nil {
			return err
		}
		if err := handle(out); err != nil || out.Done || len(out.Chunks) == 0 {
			return err
		}
		after += len(out.Chunks)
	}
}

func (d *daemon) resize(w http.ResponseWriter, r *http.Request, c *container) error {
	p, err := d.current(c)
	if err != nil {
		return err
	}
	return p.resize(w, r)
}

func (p *process) resize(w http.ResponseWriter, r *http.Request) error {
	rows, rowsErr := strconv.ParseUint(r.URL.Query().Get("h"), 10, 32)
	columns, columnsErr := strconv.ParseUint(r.URL.Query().Get("w"), 10, 32)
	if rowsErr != nil || columnsErr != nil {
		return invalid("the height and the width must be numbers")
	}
	return empty(w, http.StatusOK, p.send(r.Context(), engagement.Input{Terminal: terminal(true, &[2]uint{uint(rows), uint(columns)})}))
}
