// Package api serves version 1 of engage's HTTP API.
//
// Each route is declared once, with the Go types that it takes and gives. The
// OpenAPI document at /v1/openapi.json and the checking of requests both come
// from that declaration, so neither can drift from the handlers. Who may do
// what is for package server to say.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"engage/engagement"
	"engage/engagement/server"
)

// Limits on a request's body.
const (
	smallBody = 1 << 20
	// largeBody holds the largest scope file, or a run's files in base64.
	largeBody = 24 << 20
)

// A router adds routes.
type router struct {
	huma   huma.API
	server *server.Server
	log    *slog.Logger
	meter  meter
	// restraints holds the routes that are never metered, as echo names them.
	restraints map[string]bool
}

// New returns the handler of every path below /v1/.
func New(s *server.Server, log *slog.Logger) http.Handler {
	e := echo.New()
	r := &router{server: s, log: log, meter: meter{actors: map[string]*usage{}}, restraints: map[string]bool{}}
	e.HTTPErrorHandler = r.writeError
	e.Use(middleware.RecoverWithConfig(middleware.RecoverConfig{DisableStackAll: true, LogErrorFunc: r.logPanic}), r.authenticate, unescapeParams, r.expandIDs)

	config := huma.DefaultConfig("engage", "1")
	config.Info.Description = "Run authorised penetration tests that provably stay in scope."
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil // the docs page would load scripts from outside
	config.Components.Schemas = huma.NewMapRegistry(schemaPrefix, schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	r.huma = humaecho.NewV4(e, config)

	r.engagements()
	r.runs()
	r.vms()
	r.streams()
	r.tree()
	r.records()
	r.secrets()
	r.evidence()
	r.findings()
	r.writeups()
	r.sources()
	r.cleanups()
	r.reports()
	r.events()
	r.health()
	r.approvals()
	r.administration()
	r.images()
	r.users()
	r.reviews()

	described := sync.OnceValues(func() ([]byte, error) { return document(r.huma.OpenAPI()) })
	e.GET(documentPath, func(c echo.Context) error {
		text, err := described()
		if err != nil {
			return err
		}
		return c.JSONBlob(http.StatusOK, text)
	})
	return e
}

// unescapeParams decodes a path's parameters, which echo leaves as they came
// if the client escapes more than Go would: the @ of a user's name, say.
func unescapeParams(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if c.Request().URL.RawPath != "" {
			values := c.ParamValues()
			for i, value := range values {
				values[i], _ = url.PathUnescape(value) // net/http has refused a bad escape
			}
			c.SetParamValues(values...)
		}
		return next(c)
	}
}

// schemaName keeps apart types that have the same name in two packages.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	if pkg := path.Base(t.PkgPath()); t.PkgPath() != "" && pkg != "engagement" && pkg != "api" {
		return strings.ToUpper(pkg[:1]) + pkg[1:] + name
	}
	return name
}

// A route describes an operation.
type route struct {
	// pattern is the method and the path below /v1, as in "GET /runs/{id}".
	pattern     string
	id, summary string
	// status is that of success, if not 200.
	status int
	// limit is the most that the body may hold, if not smallBody.
	limit int64
	// restraint marks a route that only ever stops traffic. It is not held to
	// the limits on rate, and a repeat is carried out again.
	restraint bool
}

func (rt route) operation() huma.Operation {
	method, path, _ := strings.Cut(rt.pattern, " ")
	return huma.Operation{
		OperationID: rt.id, Method: method, Path: "/v1" + path, Summary: rt.summary,
		DefaultStatus: rt.status, MaxBodyBytes: max(rt.limit, smallBody), BodyReadTimeout: time.Minute,
	}
}

// register adds an operation whose handler makes the whole response.
func register[In, Out any](r *router, op huma.Operation, handle func(context.Context, engagement.Actor, *In) (*Out, error)) {
	huma.Register(r.huma, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, callerOf(ctx).actor, in)
		if err != nil {
			return nil, r.problem(ctx, op.OperationID, err)
		}
		return out, nil
	})
}

// answer adds a route that answers with JSON.
func answer[In, Out any](r *router, rt route, handle func(context.Context, engagement.Actor, *In) (Out, error)) {
	op := rt.operation()
	handle = repeatable(r, rt, &op, handle)
	r.restraints[op.Method+" "+strings.NewReplacer("{", ":", "}", "").Replace(op.Path)] = rt.restraint
	register(r, op, func(ctx context.Context, a engagement.Actor, in *In) (*struct{ Body Out }, error) {
		out, err := handle(ctx, a, in)
		return &struct{ Body Out }{out}, err
	})
}

// perform adds a route that answers with no content.
func perform[In any](r *router, rt route, handle func(context.Context, engagement.Actor, *In) error) {
	op := rt.operation()
	once := repeatable(r, rt, &op, func(ctx context.Context, a engagement.Actor, in *In) (struct{}, error) {
		return struct{}{}, handle(ctx, a, in)
	})
	register(r, op, func(ctx context.Context, a engagement.Actor, in *In) (*struct{}, error) {
		out, err := once(ctx, a, in)
		return &out, err
	})
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
