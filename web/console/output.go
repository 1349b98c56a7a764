package console

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"engage/engagement"
)

// outputWait is also how long a stream can outlive its session.
const outputWait = 5 * time.Second

// A passage is an event of a run's stream. Its ID is the chunk's number.
type passage struct {
	Stream engagement.Stream `json:"stream"`
	Text   string            `json:"text"`
}

// streamOutput sends a run's output as server-sent events, and then the event
// "done". A stream that ends without that has broken, and the page resumes it.
func streamOutput(r *request) error {
	after := r.number("after", math.MaxInt32)
	out, err := r.server.Output(r.ctx, r.actor, r.id(), after, 0)
	if err != nil {
		return err
	}
	w := r.Response()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	w.WriteHeader(http.StatusOK)
	transcribers := map[engagement.Stream]*transcriber{engagement.Stdout: {}, engagement.Stderr: {}}
	send := func(stream engagement.Stream, data []byte, last bool) {
		if t := transcribers[stream]; t != nil {
			event, _ := json.Marshal(passage{stream, t.next(data, last)}) // it holds only text
			fmt.Fprintf(w, "id: %d\ndata: %s\n\n", after, event)
		}
	}
	for err == nil {
		for _, chunk := range out.Chunks {
			after = chunk.Number
			send(chunk.Stream, chunk.Data, false)
		}
		if out.Done {
			send(engagement.Stdout, nil, true)
			send(engagement.Stderr, nil, true)
			fmt.Fprint(w, "event: done\ndata: {}\n\n")
			break
		}
		fmt.Fprint(w, ":\n\n")
		w.Flush()
		if err = r.authenticate(); err == nil {
			out, err = r.server.Output(r.ctx, r.actor, r.id(), after, outputWait)
		}
	}
	return err
}

// outputFile is what a run has written so far to one stream, byte for byte.
func outputFile(r *request) (string, io.Reader, error) {
	stream := engagement.Stdout
	if r.text("stream") == string(engagement.Stderr) {
		stream = engagement.Stderr
	}
	ctx, actor, id := r.ctx, r.actor, r.id()
	out, err := r.server.Output(ctx, actor, id, 0, 0)
	if err != nil {
		return "", nil, err
	}
	body, w := io.Pipe()
	go func() {
		var err error
		for err == nil && len(out.Chunks) > 0 {
			for _, chunk := range out.Chunks {
				if chunk.Stream == stream && err == nil {
					_, err = w.Write(chunk.Data)
				}
			}
			if err == nil {
				out, err = r.server.Output(ctx, actor, id, out.Chunks[len(out.Chunks)-1].Number, 0)
			}
		}
		w.CloseWithError(err)
	}()
	return fmt.Sprintf("%s-%s.txt", id, stream), body, nil
}
