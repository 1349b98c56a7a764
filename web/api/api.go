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
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"engage/engagement"
	"engage/engagement/server"
)

const documentPath = "/v1/openapi"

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
}

// New returns the handler of every path below /v1/.
func New(s *server.Server, log *slog.Logger) http.Handler {
	e := echo.New()
	r := &router{server: s, log: log}
	e.HTTPErrorHandler = r.writeError
	e.Use(middleware.Recover(), r.authenticate)

	config := huma.DefaultConfig("engage", "1")
	config.Info.Description = "Run authorised penetration tests that provably stay in scope."
	config.OpenAPIPath = documentPath
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil // the docs page would load scripts from outside
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	r.huma = humaecho.NewV4(e, config)

	r.engagements()
	r.runs()
	r.vms()
	r.streams()
	r.tree()
	r.records()
	r.evidence()
	r.findings()
	r.approvals()
	r.administration()
	r.users()
	return e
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

type actorKey struct{}

// authenticate lets nobody past without a token, before a byte of the body is
// read. Only the API's description is open.
func (r *router) authenticate(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		c.Response().Header().Set("X-Content-Type-Options", "nosniff")
		c.Response().Header().Set("Cache-Control", "no-store")
		if strings.HasPrefix(c.Path(), documentPath) {
			return next(c)
		}
		req := c.Request()
		scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return engagement.Refuse(engagement.CodeUnauthenticated, "send a token in the header Authorization: Bearer TOKEN")
		}
		actor, err := r.server.Authenticate(req.Context(), strings.TrimSpace(token))
		if err != nil {
			return err
		}
		c.SetRequest(req.WithContext(context.WithValue(req.Context(), actorKey{}, actor)))
		return next(c)
	}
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
		out, err := handle(ctx, ctx.Value(actorKey{}).(engagement.Actor), in)
		if err != nil {
			return nil, r.problem(ctx, op.OperationID, err)
		}
		return out, nil
	})
}

// answer adds a route that answers with JSON.
func answer[In, Out any](r *router, rt route, handle func(context.Context, engagement.Actor, *In) (Out, error)) {
	register(r, rt.operation(), func(ctx context.Context, a engagement.Actor, in *In) (*struct{ Body Out }, error) {
		out, err := handle(ctx, a, in)
		return &struct{ Body Out }{out}, err
	})
}

// obey adds a route that answers with no content.
func obey[In any](r *router, rt route, handle func(context.Context, engagement.Actor, *In) error) {
	register(r, rt.operation(), func(ctx context.Context, a engagement.Actor, in *In) (*struct{}, error) {
		return &struct{}{}, handle(ctx, a, in)
	})
}

// The parameters that many routes share.
type (
	named struct {
		Name string `path:"name" maxLength:"200" doc:"The engagement's name."`
	}
	identified struct {
		ID string `path:"id" maxLength:"64"`
	}
	namedWith[T any] struct {
		Name string `path:"name" maxLength:"200" doc:"The engagement's name."`
		Body T
	}
	identifiedWith[T any] struct {
		ID   string `path:"id" maxLength:"64"`
		Body T
	}
	paged struct {
		Name string `path:"name" maxLength:"200" doc:"The engagement's name."`
		engagement.Paging
	}
)

// list adds a route for one of an engagement's listings that has no filter.
func list[T any](r *router, rt route, read func(context.Context, engagement.Actor, string, engagement.Paging) (engagement.Page[T], error)) {
	answer(r, rt, func(ctx context.Context, a engagement.Actor, in *paged) (engagement.Page[T], error) {
		return read(ctx, a, in.Name, in.Paging)
	})
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
