package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"engage/engagement"
	"engage/web/client"
)

// Handler serves streamable HTTP. Each request is made as the holder of its own
// bearer token, through api, which is the handler of /v1/. It keeps no session,
// so any of a team's servers can take any request. A client that hangs up on a
// call cancels the run of its own that the call was waiting for.
func Handler(api http.Handler) http.Handler {
	direct := &http.Client{Transport: inProcess{api}}
	clientOf := func(header http.Header) (*client.Client, error) {
		scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return nil, engagement.Refuse(engagement.CodeUnauthenticated, "send a token in the header Authorization: Bearer TOKEN")
		}
		return client.New(client.Config{URL: "http://engage.invalid", Token: token, HTTP: direct})
	}
	server := sync.OnceValue(func() *sdk.Server {
		return newServer(func(req *sdk.CallToolRequest) (*client.Client, error) { return clientOf(req.Extra.Header) })
	})
	protocol := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server() }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: 4 << 20,
		// A page that rebinds its name to loopback has no token, and a reverse proxy on this host would be refused.
		DisableLocalhostProtection: true,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, err := clientOf(r.Header)
		if err == nil {
			_, err = c.Me(r.Context())
		}
		if err != nil {
			turnAway(w, refusalOf(err))
			return
		}
		v := &vigil{oneCall: true}
		ctx := v.begin(r.Context())
		hungUp := func() {
			// Any other cause is the server's own end, after which the client comes back.
			if context.Cause(ctx) == context.Canceled { //nolint:errorlint // a signal's cause matches it too
				_ = v.end() // nobody is left to tell
			}
		}
		defer hungUp()
		defer context.AfterFunc(ctx, hungUp)() // under older protocols the call goes on waiting
		protocol.ServeHTTP(w, r.WithContext(ctx))
	})
}

func turnAway(w http.ResponseWriter, refusal engagement.Refusal) {
	status := http.StatusServiceUnavailable
	switch refusal.Code {
	case engagement.CodeUnauthenticated:
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", "Bearer")
	case engagement.CodeRateLimited:
		status = http.StatusTooManyRequests
	}
	if refusal.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(refusal.RetryAfterSeconds))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(refusal)) // nobody is left to tell
}

// inProcess carries requests to a handler with no network between, so the server
// need not know its own address or trust its own certificate.
type inProcess struct{ handler http.Handler }

func (t inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	// The body is a pipe, since a guest decides how long a download is.
	body, pipe := io.Pipe()
	w := &pipedResponse{header: http.Header{}, pipe: pipe, started: make(chan struct{})}
	req = req.Clone(req.Context())
	if req.Body == nil {
		req.Body = http.NoBody
	}
	go func() {
		defer func() {
			if recover() != nil { // as net/http does: it is how a handler cuts off an answer
				pipe.CloseWithError(errors.New("the answer was cut off"))
			}
			w.WriteHeader(http.StatusInternalServerError)
			pipe.Close()
			req.Body.Close()
		}()
		t.handler.ServeHTTP(w, req)
		w.WriteHeader(http.StatusOK)
	}()
	<-w.started
	return &http.Response{StatusCode: w.status, Status: http.StatusText(w.status), Header: w.sent, Body: body, Request: req}, nil
}

type pipedResponse struct {
	header, sent http.Header
	pipe         *io.PipeWriter
	status       int
	started      chan struct{}
}

func (w *pipedResponse) Header() http.Header { return w.header }

func (w *pipedResponse) WriteHeader(status int) {
	if w.status == 0 {
		w.status, w.sent = status, w.header.Clone()
		close(w.started)
	}
}

func (w *pipedResponse) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.pipe.Write(p)
}
