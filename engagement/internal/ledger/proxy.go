package ledger

import (
	"engage/engagement"
	"engage/scope"
)

// A guard sends a name through the proxy once its answer shows that it is a third
// party's. That allows nothing more, so here any name may have gone that way.

var origins = map[scope.Code]string{
	scope.CodeTarget: engagement.ProxyOrigin, scope.CodeToolSource: engagement.ToolOrigin, scope.CodeService: engagement.ServiceOrigin,
}

// proxyFlow says why a scope refuses one of the proxy's own flows, or nothing.
func proxyFlow(sc *scope.Scope, origin string, dest scope.Dest) string {
	d := sc.ByName(dest.Name).DecideProxy(dest)
	if d.Allowed && origin != origins[d.Code] {
		return dest.Name + " was reached by the wrong uplink"
	}
	return refusal(d)
}

// proxyRequest says why a scope refuses a request that was sent, or nothing.
func proxyRequest(sc *scope.Scope, r *engagement.Request) string {
	if r.Port < 0 || r.Port > 65535 {
		return "its record names no destination"
	}
	d := sc.ByName(r.Name).DecideRequest(scope.Request{Name: r.Name, Port: uint16(r.Port), Method: r.Method, Path: r.Path})
	// What was redacted or cut off may be the very part that a line allows.
	if !d.Allowed && r.Abridged && (d.Code == scope.CodePath || d.Code == scope.CodeMethod) {
		return ""
	}
	return refusal(d)
}
