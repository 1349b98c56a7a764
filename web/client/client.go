// Package client calls version 1 of engage's HTTP API.
//
// What the server refuses comes back as an *engagement.Refusal. A call that
// meets a broken connection, the limit on rate or an unavailable server is tried
// again for a few seconds, and still takes effect only once.
package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"engage/engagement"
)

// A Client calls one server with one token. It is safe for concurrent use.
type Client struct {
	base, token string
	http        *http.Client
}

// Config says how to reach a server.
type Config struct {
	// URL is the server's, such as https://engage.example.com.
	URL   string
	Token string
	// HTTP, if not nil, carries the requests. It must set no overall timeout,
	// since some calls wait or stream, and Dial needs it to speak HTTP/1.1.
	HTTP *http.Client
	// TLS, if HTTP is nil, holds the roots that the server's certificate has.
	TLS *tls.Config
}

// New returns a client. It makes no request.
func New(c Config) (*Client, error) {
	u, err := url.Parse(c.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a server's URL, such as https://engage.example.com", c.URL)
	}
	if c.HTTP == nil {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig, transport.MaxIdleConnsPerHost = c.TLS, 32
		// HTTP/2 cannot upgrade a connection, as Dial does.
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP1(true)
		c.HTTP = &http.Client{Transport: transport}
	}
	// A redirect can turn a change into a GET, whose success would pass for the change's.
	direct := *c.HTTP
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{base: strings.TrimSuffix(c.URL, "/"), token: c.Token, http: &direct}, nil
}

// URL returns the server's URL.
func (c *Client) URL() string { return c.base }

// As returns a client of the same server that has another token.
func (c *Client) As(token string) *Client {
	other := *c
	other.token = token
	return &other
}

// at makes a path below /v1 from a pattern with %s for each name or ID.
func at(pattern string, names ...string) string {
	args := make([]any, len(names))
	for i, name := range names {
		args[i] = url.PathEscape(name)
	}
	return fmt.Sprintf(pattern, args...)
}

// A query is the parameters of a request. Zero values are left out.
type query map[string]any

func (q query) encode() string {
	values := url.Values{}
	for key, value := range q {
		switch v := value.(type) {
		case []string:
			values[key] = v
		case time.Time:
			if !v.IsZero() {
				values.Set(key, v.Format(time.RFC3339Nano))
			}
		case time.Duration:
			values.Set(key, strconv.FormatFloat(v.Seconds(), 'f', -1, 64))
		case string:
			if v != "" {
				values.Set(key, v)
			}
		default:
			if text := fmt.Sprint(v); text != "" && text != "0" && text != "false" {
				values.Set(key, text)
			}
		}
	}
	return values.Encode()
}

// with adds a page's parameters.
func (q query) with(p engagement.Paging) query {
	q["cursor"], q["limit"], q["newest"] = p.Cursor, p.Limit, p.Newest
	return q
}

// send makes a request. The caller closes the body of a response.
func (c *Client) send(ctx context.Context, method, path string, q query, header http.Header, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.base+"/v1"+path+"?"+q.encode(), "?"), body)
	if err != nil {
		return nil, err
	}
	if header != nil {
		req.Header = header
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.http.Do(req)
	if err != nil || resp.StatusCode < 300 {
		return resp, err
	}
	defer resp.Body.Close()
	if to, err := resp.Location(); err == nil {
		return nil, fmt.Errorf("%s redirects to %s, and nothing was done; check the server's URL, and that no name is empty", req.URL.Redacted(), to.Redacted())
	}
	var refusal engagement.Refusal
	if json.NewDecoder(io.LimitReader(resp.Body, 16<<20)).Decode(&refusal) != nil || refusal.Code == "" {
		return nil, fmt.Errorf("%s answered %s, and not as an engage server does", c.base, resp.Status)
	}
	return nil, &refusal
}

// call sends in as JSON, unless it is nil, and reads the answer. A change
// carries an idempotency key, so that it is safe to send again.
func call[Out any](ctx context.Context, c *Client, method, path string, q query, in any) (out Out, err error) {
	var body []byte
	header := http.Header{}
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return out, err
		}
		header.Set("Content-Type", "application/json")
	}
	if method != http.MethodGet {
		header.Set("Idempotency-Key", rand.Text())
	}
	return retry(ctx, func() (Out, error) { return exchange[Out](ctx, c, method, path, q, header, body) })
}

func exchange[Out any](ctx context.Context, c *Client, method, path string, q query, header http.Header, body []byte) (out Out, err error) {
	resp, err := c.send(ctx, method, path, q, header.Clone(), bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNoContent {
		return out, nil
	}
	if err := json.NewDecoder(resp.Body).Decode(&out); err != nil {
		return out, fmt.Errorf("reading the answer to %s %s: %w", method, path, err)
	}
	return out, nil
}

func get[Out any](ctx context.Context, c *Client, path string, q query) (Out, error) {
	return call[Out](ctx, c, http.MethodGet, path, q, nil)
}

func post[Out any](ctx context.Context, c *Client, path string, in any) (Out, error) {
	return call[Out](ctx, c, http.MethodPost, path, nil, in)
}

// do makes a request whose answer has no content.
func (c *Client) do(ctx context.Context, method, path string, in any) error {
	_, err := call[struct{}](ctx, c, method, path, nil, in)
	return err
}

// download returns the body of an answer that is not JSON.
func (c *Client) download(ctx context.Context, path string, q query) (io.ReadCloser, error) {
	resp, err := c.send(ctx, http.MethodGet, path, q, nil, nil)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// All yields every item of a listing, a page at a time. After an error it yields no more.
func All[T any](page func(engagement.Paging) (engagement.Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		paging := engagement.Paging{Limit: 2000}
		for {
			p, err := page(paging)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range p.Items {
				if !yield(item, nil) {
					return
				}
			}
			if paging.Cursor = p.Next; p.Next == "" {
				return
			}
		}
	}
}

// items returns a list that the server gives whole.
func items[T any](page engagement.Page[T], err error) ([]T, error) { return page.Items, err }
