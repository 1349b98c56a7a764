package mcp

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"engage/engagement"
)

// CheckOrigin refuses a request that a page of another origin makes, as the
// protocol demands. serverURL is where browsers reach the server, if that is known.
func CheckOrigin(serverURL string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); origin != "" && origin != strings.TrimSuffix(serverURL, "/") && !isOwn(origin, r) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusForbidden)
			_, _ = w.Write(encode(engagement.Refuse(engagement.CodeForbidden, "a page of another origin may not call this server"))) // nobody is left to tell
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isOwn reports whether an origin is the one that the request went to. Without
// TLS a name proves nothing: its owner can point it at this server.
func isOwn(origin string, r *http.Request) bool {
	if r.TLS != nil {
		return origin == "https://"+r.Host
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	return origin == "http://"+r.Host && (host == "localhost" || net.ParseIP(host) != nil)
}
