package api

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"engage/engagement"
	"engage/engagement/server"
)

const (
	binaryType = "application/octet-stream"
	tarType    = "application/x-tar"
	// tunnelProtocol is what a connection is upgraded to, to carry a guest's TCP stream.
	tunnelProtocol = "engage-tunnel/1"
)

func content(mediaType string) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: &huma.Schema{Type: "string", Format: "binary"}}}
}

// download adds a route that answers with bytes. They may come from a guest or
// a target, so a browser is told to save them and never to show them.
func download[In any](r *router, rt route, mediaType string, open func(context.Context, engagement.Actor, *In) (io.ReadCloser, error)) {
	op := rt.operation()
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: content(mediaType)}}
	register(r, op, func(ctx context.Context, a engagement.Actor, in *In) (*huma.StreamResponse, error) {
		body, err := open(ctx, a, in)
		if err != nil {
			return nil, err
		}
		// Most failures come before the first byte, while there is still a status to give.
		buffered := bufio.NewReaderSize(body, 64<<10)
		if _, err := buffered.Peek(1); err != nil && !errors.Is(err, io.EOF) {
			body.Close()
			return nil, err
		}
		return &huma.StreamResponse{Body: func(c huma.Context) {
			defer body.Close()
			c.SetHeader("Content-Type", mediaType)
			c.SetHeader("Content-Disposition", "attachment")
			if _, err := buffered.WriteTo(c.BodyWriter()); err != nil {
				r.log.Warn("a download was cut off", "operation", rt.id, "error", err)
				panic(http.ErrAbortHandler) // so that the caller cannot take a part for the whole
			}
		}}, nil
	})
}

// A GuestPath names a file or a folder in a guest, and holds the request's body unread.
// It is exported because huma reads only the exported fields of what embeds it.
type GuestPath struct {
	ID   string `path:"id" maxLength:"64"`
	Path string `query:"path" required:"true" minLength:"1" maxLength:"4096" doc:"Absolute, or relative to /engage."`
	body io.Reader
}

func (g *GuestPath) Resolve(c huma.Context) []error {
	g.body = c.BodyReader()
	return nil
}

// A guestFile names one file in a guest, and whose rights it is opened with.
type guestFile struct {
	GuestPath
	User string `query:"user" maxLength:"100" doc:"USER or USER:GROUP, each a name or a number; root by default."`
}

func (g *guestFile) copy() engagement.Copy {
	return engagement.Copy{Path: g.Path, File: true, User: g.User}
}

// receive adds a route that takes bytes, and passes them on as they come.
func receive[In any](r *router, rt route, mediaType string, take func(context.Context, engagement.Actor, *In) error) {
	op := rt.operation()
	register(r, op, func(ctx context.Context, a engagement.Actor, in *In) (*struct{}, error) {
		return &struct{}{}, take(ctx, a, in)
	})
	// Described after it is registered, or huma would read the body into memory.
	r.huma.OpenAPI().Paths[op.Path].Put.RequestBody = &huma.RequestBody{Content: content(mediaType)}
}

func (r *router) streams() {
	s := r.server
	download(r, route{pattern: "GET /runs/{id}/artifact", id: "get-artifact", summary: "Download a file that a run left in /engage/out"}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *struct {
			ID   string `path:"id" maxLength:"64"`
			Name string `query:"name" required:"true" maxLength:"4096"`
		}) (io.ReadCloser, error) {
			_, body, err := s.Artifact(ctx, a, in.ID, in.Name)
			return io.NopCloser(body), err
		})
	download(r, route{pattern: "GET /vms/{id}/files", id: "copy-out", summary: "Download a guest's file, or what a folder holds, as a tar archive"}, tarType,
		func(ctx context.Context, a engagement.Actor, in *GuestPath) (io.ReadCloser, error) {
			return s.CopyOut(ctx, a, in.ID, engagement.Copy{Path: in.Path})
		})
	receive(r, route{pattern: "PUT /vms/{id}/files", id: "copy-in", summary: "Unpack a tar archive in a guest's folder"}, tarType,
		func(ctx context.Context, a engagement.Actor, in *GuestPath) error {
			return s.CopyIn(ctx, a, in.ID, engagement.Copy{Path: in.Path}, in.body)
		})
	answer(r, route{pattern: "GET /vms/{id}/stat", id: "stat-file", summary: "Describe a file or a folder in a guest"},
		func(ctx context.Context, a engagement.Actor, in *GuestPath) (engagement.FileInfo, error) {
			return s.Stat(ctx, a, in.ID, in.Path)
		})
	download(r, route{pattern: "GET /vms/{id}/file", id: "read-file", summary: "Read one file in a guest, with a user's rights"}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *guestFile) (io.ReadCloser, error) {
			return s.CopyOut(ctx, a, in.ID, in.copy())
		})
	receive(r, route{pattern: "PUT /vms/{id}/file", id: "write-file", summary: "Write one file in a guest, in place and with a user's rights"}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *guestFile) error {
			return s.CopyIn(ctx, a, in.ID, in.copy(), in.body)
		})

	dial := route{pattern: "POST /vms/{id}/connections", id: "dial", summary: "Turn this connection into one that starts in the guest", status: http.StatusSwitchingProtocols}
	register(r, dial.operation(), func(ctx context.Context, a engagement.Actor, in *struct {
		ID      string `path:"id" maxLength:"64"`
		Address string `query:"address" required:"true" maxLength:"300" doc:"HOST:PORT"`
		Upgrade string `header:"Upgrade" required:"true" enum:"engage-tunnel/1"`
	}) (*huma.StreamResponse, error) {
		tunnel, err := s.Dial(ctx, a, in.ID, in.Address)
		return &huma.StreamResponse{Body: func(c huma.Context) { splice(humaecho.UnwrapV4(c).Response(), tunnel) }}, err
	})
}

// splice takes over an HTTP connection and joins it to a tunnel.
func splice(w http.ResponseWriter, tunnel *server.Tunnel) {
	defer tunnel.Close()
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, "a tunnel needs HTTP/1.1", http.StatusHTTPVersionNotSupported)
		return
	}
	defer conn.Close()
	go func() {
		if _, err := io.Copy(tunnel, buffered.Reader); err != nil || tunnel.CloseWrite() != nil {
			tunnel.Close()
		}
	}()
	head := strings.NewReader("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + tunnelProtocol + "\r\n\r\n")
	_, _ = io.Copy(conn, io.MultiReader(head, tunnel)) // however it ends, both ends close
}
