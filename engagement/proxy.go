package engagement

import (
	"net/netip"
	"time"
)

// A Request records what a guest asked of the proxy.
type Request struct {
	At       time.Time `json:"at"`
	Name     string    `json:"name"`
	Port     int       `json:"port"`
	TLS      bool      `json:"tls"`
	Method   string    `json:"method,omitempty" doc:"Absent if the connection was refused before any request."`
	Path     string    `json:"path,omitempty" doc:"With its query, redacted, and cut at 512 bytes."`
	Abridged bool      `json:"abridged,omitempty" doc:"The method or the path is not quite as it was sent."`
	// Address is unset if the proxy connected to nothing.
	Address    netip.Addr `json:"address,omitzero" required:"false" doc:"Where it was sent."`
	Status     int        `json:"status,omitempty" doc:"The status that the guest was given."`
	ToolSource bool       `json:"tool_source,omitempty"`
	Replayed   bool       `json:"replayed,omitempty" doc:"It was answered from a recording, and not sent."`
	Secrets    []string   `json:"secrets,omitempty" doc:"The keys of the brokered secrets that were put in."`

	Verdict  Fate   `json:"verdict" enum:"allowed,blocked,throttled,shut"`
	Code     string `json:"code" doc:"Why, for programs: target, method, path, host_mismatch, not_recorded and so on."`
	Line     int    `json:"line,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Revision int    `json:"revision"`
	Count    int64  `json:"count" doc:"More than 1 if it sums up a flood."`
	VM       string `json:"vm,omitempty"`
	Run      string `json:"run,omitempty"`
}

// The origins of the proxy's flows. Each has the Name that the scope allowed.
const (
	ProxyOrigin = "proxy" // to a target
	ToolOrigin  = "tool"  // to a tool source, by the tool uplink
)
