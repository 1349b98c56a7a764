package api

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"engage/engagement"
	"engage/internal/sleep"
)

// Limits on one token, at one server.
const (
	requestsPerSecond = 200
	requestBurst      = 1000
	openRequests      = 1000
)

// recheckEvery is how long a stream, a tunnel or a wait may outlive its token.
const recheckEvery = 2 * time.Second

// A caller is who made a request.
type caller struct {
	actor      engagement.Actor
	token, key string
	response   http.Header
}

type callerKey struct{}

func callerOf(ctx context.Context) *caller { return ctx.Value(callerKey{}).(*caller) }

// authenticate lets nobody past without a token, before a byte of the body is
// read. Only the API's description is open.
func (r *router) authenticate(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		req, header := c.Request(), c.Response().Header()
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		if c.Path() == documentPath {
			return next(c)
		}
		scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
		if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") {
			return engagement.Refuse(engagement.CodeUnauthenticated, "send a token in the header Authorization: Bearer TOKEN")
		}
		actor, err := r.server.Authenticate(req.Context(), token)
		if err != nil {
			return err
		}
		if !r.restraints[req.Method+" "+c.Path()] {
			leave, err := r.meter.enter(actor.ID)
			if err != nil {
				return err
			}
			defer leave()
		}

		ctx, end := context.WithCancelCause(req.Context())
		defer end(nil)
		go r.watchToken(ctx, token, end)
		c.SetRequest(req.WithContext(context.WithValue(ctx, callerKey{}, &caller{actor, token, req.Header.Get(keyHeader), header})))
		err = next(c)
		c.SetRequest(req) // an error is written after ctx has ended
		return err
	}
}

// watchToken ends a request whose token is revoked, or expires, while it lasts.
func (r *router) watchToken(ctx context.Context, token string, end context.CancelCauseFunc) {
	for sleep.For(ctx, recheckEvery) == nil {
		if _, err := r.server.Authenticate(ctx, token); engagement.CodeOf(err) == engagement.CodeUnauthenticated {
			end(err)
		}
	}
}

// A meter keeps one token's retry loop from starving the others.
type meter struct {
	mu     sync.Mutex
	actors map[string]*usage
	swept  time.Time
}

type usage struct {
	rate *rate.Limiter
	open int
}

// enter admits a request, and returns what to call at its end.
func (m *meter) enter(actorID string) (leave func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.swept) > time.Minute {
		m.swept = time.Now()
		maps.DeleteFunc(m.actors, func(_ string, u *usage) bool { return u.open == 0 && u.rate.Tokens() >= requestBurst })
	}
	u := m.actors[actorID]
	if u == nil {
		u = &usage{rate: rate.NewLimiter(requestsPerSecond, requestBurst)}
		m.actors[actorID] = u
	}
	if u.open >= openRequests || !u.rate.Allow() {
		refusal := engagement.Refuse(engagement.CodeRateLimited, "a token may make %d requests a second, and have %d open at once", requestsPerSecond, openRequests)
		refusal.RetryAfterSeconds = 1
		return nil, refusal
	}
	u.open++
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		u.open--
	}, nil
}
