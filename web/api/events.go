package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"engage/engagement"
)

const (
	eventStreamType = "text/event-stream"
	// keepAlive is the longest that a stream stays silent, so that proxies keep it open.
	keepAlive = 15 * time.Second
)

// A message is one server-sent event. Only one with an id moves the place at
// which a client resumes.
type message struct {
	id   int64
	name string
	data any
}

// A source returns the messages after an id, waiting up to a time for some,
// and whether they are the last.
type source func(after int64, wait time.Duration) (messages []message, done bool, err error)

func (r *router) events() {
	s := r.server
	register(r, streamOperation(route{pattern: "GET /engagements/{name}/events/stream", id: "stream-events", summary: "Follow an engagement's audit log"},
		"Each event's data is an Event, and its id the event's number."),
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name        string `path:"name" maxLength:"200"`
			Traffic     bool   `query:"traffic" doc:"Also the entries for batches of flows."`
			LastEventID int64  `header:"Last-Event-ID" minimum:"0" maximum:"1000000000000" doc:"The id of the last event received. It wins over after."`
			After       int64  `query:"after" minimum:"0" maximum:"1000000000000" doc:"Start after the event with this id."`
		}) (*huma.StreamResponse, error) {
			return r.stream(ctx, cmp.Or(in.LastEventID, in.After), func(after int64, wait time.Duration) (messages []message, _ bool, _ error) {
				filter := engagement.EventFilter{Paging: engagement.Paging{Cursor: strconv.FormatInt(after, 10), Limit: 500}, Traffic: in.Traffic}
				page, err := s.Events(ctx, a, in.Name, filter, wait)
				for _, e := range page.Items {
					messages = append(messages, message{id: e.Number, data: e})
				}
				return messages, false, err
			})
		})
	register(r, streamOperation(route{pattern: "GET /runs/{id}/output/stream", id: "stream-output", summary: "Follow a run's output to its end"},
		"The data of each event named output is a Chunk. The last event is named end, and its data is the Run."),
		func(ctx context.Context, a engagement.Actor, in *struct {
			ID          string `path:"id" maxLength:"64"`
			LastEventID int64  `header:"Last-Event-ID" minimum:"0" maximum:"1000000000000" doc:"The id of the last event received. It wins over after."`
			After       int64  `query:"after" minimum:"0" maximum:"1000000000000" doc:"Start after the event with this id."`
		}) (*huma.StreamResponse, error) {
			return r.stream(ctx, cmp.Or(in.LastEventID, in.After), func(after int64, wait time.Duration) (messages []message, _ bool, _ error) {
				out, err := s.Output(ctx, a, in.ID, int(min(after, 1e9)), wait)
				for _, chunk := range out.Chunks {
					messages = append(messages, message{int64(chunk.Number), "output", chunk})
				}
				if out.Done {
					messages = append(messages, message{name: "end", data: out.Run})
				}
				return messages, out.Done, err
			})
		})
}

func streamOperation(rt route, events string) huma.Operation {
	op := rt.operation()
	op.Description = events + " If the server ends the stream early, a last event named problem says why."
	// Tools take the schema of a stream as that of each event in it.
	event := &huma.Schema{Type: huma.TypeObject, Required: []string{"data"}, Properties: map[string]*huma.Schema{
		"id": {Type: huma.TypeString}, "event": {Type: huma.TypeString}, "data": {Type: huma.TypeString, Description: "JSON"},
	}}
	op.Responses = map[string]*huma.Response{"200": {
		Description: "Server-sent events", Content: map[string]*huma.MediaType{eventStreamType: {Schema: event}},
	}}
	return op
}

// stream answers with all that a source gives after an id. The first read comes
// before the headers, so that a refusal has its status.
func (r *router) stream(ctx context.Context, after int64, next source) (*huma.StreamResponse, error) {
	messages, done, err := next(after, 0)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(c huma.Context) {
		w := humaecho.UnwrapV4(c).Response()
		w.Header().Set("Content-Type", eventStreamType)
		w.Header().Set("X-Accel-Buffering", "no")
		for send(w, messages) == nil && !done {
			if len(messages) > 0 {
				after = messages[len(messages)-1].id
			}
			if messages, done, err = next(after, keepAlive); err != nil {
				messages, done = []message{{name: "problem", data: r.problem(ctx, c.Operation().OperationID, err)}}, true
			}
		}
	}}, nil
}

// send writes messages, or a comment if there are none. JSON has no line
// breaks, so no guest's bytes can pose as an event.
func send(w http.ResponseWriter, messages []message) error {
	var text []byte
	for _, m := range messages {
		data, err := json.Marshal(m.data)
		if err != nil {
			return err
		}
		if m.id > 0 {
			text = fmt.Appendf(text, "id: %d\n", m.id)
		}
		if m.name != "" {
			text = fmt.Appendf(text, "event: %s\n", m.name)
		}
		text = fmt.Appendf(text, "data: %s\n\n", data)
	}
	if text == nil {
		text = []byte(": waiting\n\n")
	}
	// A reader that has stopped reading must not hold the stream for ever.
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(time.Minute)) // not every writer has deadlines
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	if _, err := w.Write(text); err != nil {
		return err
	}
	return control.Flush()
}
