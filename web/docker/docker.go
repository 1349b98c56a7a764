// Package docker serves the Docker Engine API for one engagement.
//
// It translates, and decides nothing. An image is a toolkit, a container is a VM
// that stays, and its process and each exec are runs in that VM, so all of them
// pass the server's gate with the caller's token. What would reach this host, or
// has no meaning for a VM, is refused.
//
// Containers are known only to the process that made them, and end with it.
package docker

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"engage/engagement"
	"engage/web/client"
	"engage/web/internal/status"
)

// Config says what a socket serves.
type Config struct {
	Client     *client.Client
	Engagement string
	// Machine describes each container's VM, but for its toolkit and what the container asks for.
	Machine engagement.Machine
	// Reason is recorded with each VM and run.
	Reason string
	// Folders are those of this host that a bind mount may copy from, opened by their absolute paths.
	Folders []*os.Root
	// Notice tells the person who started the socket what its clients cannot show.
	Notice func(format string, args ...any)
	// Ended gets each run that is over.
	Ended func(engagement.Run)
}

type daemon struct {
	Config
	id string
	// life ends once the containers have been removed.
	life context.Context

	// mu guards these, and what can change in a container or an exec. It is never held across a call.
	mu         sync.Mutex
	closing    bool
	containers map[string]*container // by ID
	execs      map[string]*execution
	volumes    map[string]*volume // by name
	networks   map[string]*bridge
}

// Serve answers Docker clients until ctx ends, and then removes their containers.
func Serve(ctx context.Context, l net.Listener, c Config) error {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	d := &daemon{
		Config: c, id: newID(), life: life,
		containers: map[string]*container{}, execs: map[string]*execution{}, volumes: map[string]*volume{}, networks: map[string]*bridge{},
	}
	d.networks[defaultNetwork] = newBridge(defaultNetwork, nil)
	server := &http.Server{Handler: d.routes(), ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return life }}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { l.Close() })()
	err := server.Serve(l)
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, d.removeAll())
}

var versionPrefix = regexp.MustCompile(`^/v1\.\d+/`)

func (d *daemon) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /_ping":   ping,
		"GET /version": version,
		"GET /info":    d.info,

		"GET /images/json":      d.listImages,
		"GET /images/{name...}": d.inspectImage,
		"POST /images/create":   d.pull,

		"GET /containers/json":          d.list,
		"POST /containers/create":       d.create,
		"GET /containers/{id}/json":     d.on(d.inspect),
		"POST /containers/{id}/start":   d.on(d.start),
		"POST /containers/{id}/restart": d.on(d.restart),
		"POST /containers/{id}/stop":    d.on(d.stop),
		"POST /containers/{id}/kill":    d.on(d.kill),
		"POST /containers/{id}/wait":    d.on(d.wait),
		"DELETE /containers/{id}":       d.on(d.delete),
		"POST /containers/{id}/attach":  d.on(d.attach),
		"POST /containers/{id}/resize":  d.on(d.resize),
		"GET /containers/{id}/logs":     d.on(d.logs),
		"GET /containers/{id}/archive":  d.on(d.getArchive), // and HEAD
		"PUT /containers/{id}/archive":  d.on(d.putArchive),

		"POST /containers/{id}/exec": d.on(d.createExec),
		"POST /exec/{id}/start":      d.startExec,
		"POST /exec/{id}/resize":     d.resizeExec,
		"GET /exec/{id}/json":        d.inspectExec,

		"GET /volumes":            d.listVolumes,
		"POST /volumes/create":    d.createVolume,
		"GET /volumes/{name}":     d.inspectVolume,
		"DELETE /volumes/{name}":  d.deleteVolume,
		"GET /networks":           d.listNetworks,
		"POST /networks/create":   d.createNetwork,
		"GET /networks/{name}":    d.inspectNetwork,
		"DELETE /networks/{name}": d.deleteNetwork,

		"/": unsupported,
	} {
		mux.Handle(pattern, handle)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path, r.URL.RawPath = versionPrefix.ReplaceAllString(r.URL.Path, "/"), ""
		w.Header().Set("Api-Version", apiVersion)
		w.Header().Set("Ostype", "linux")
		mux.ServeHTTP(w, r)
	})
}

var errUnsupported = errors.New("engage's Docker socket does not offer")

func unsupported(_ http.ResponseWriter, r *http.Request) error {
	return fmt.Errorf("%w %s %.200s. It runs containers of images that an admin has imported with `engage image import`", errUnsupported, r.Method, r.URL.Path)
}

// A handler returns an error only while it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	code := http.StatusInternalServerError
	if refused := engagement.CodeOf(err); refused != "" {
		code = status.Of(refused)
	} else if errors.Is(err, errUnsupported) {
		code = http.StatusNotImplemented
	}
	_ = reply(w, code, map[string]string{"message": err.Error()})
}

func reply(w http.ResponseWriter, code int, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(append(data, '\n')) // a client that has left needs no answer
	return nil
}

// empty answers with only a status, unless there is an error.
func empty(w http.ResponseWriter, code int, err error) error {
	if err == nil {
		w.WriteHeader(code)
	}
	return err
}

const maxBody = 4 << 20

// decode reads all of a request's JSON, if it has any.
func decode(w http.ResponseWriter, r *http.Request, into any) error {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return invalid("reading the request, which may hold %d MiB: %v", maxBody>>20, err)
	}
	if err := json.Unmarshal(data, into); err != nil && len(data) > 0 {
		return invalid("invalid JSON: %v", err)
	}
	return nil
}

// flag reads a parameter as Docker does. Its Python SDK writes True and False.
func flag(r *http.Request, name string) bool {
	switch strings.ToLower(r.URL.Query().Get(name)) {
	case "", "0", "no", "false", "none":
		return false
	}
	return true
}

func newID() string {
	var id [32]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func invalid(format string, args ...any) error {
	return engagement.Refuse(engagement.CodeInvalid, format, args...)
}

func forbidden(format string, args ...any) error {
	return engagement.Refuse(engagement.CodeForbidden, format, args...)
}

func conflict(format string, args ...any) error {
	return engagement.Refuse(engagement.CodeConflict, format, args...)
}

func notFound(format string, args ...any) error {
	return engagement.Refuse(engagement.CodeNotFound, format, args...)
}
