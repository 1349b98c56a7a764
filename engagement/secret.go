package engagement

import (
	"net/netip"
	"time"
)

// A SecretRequest sets a secret. With Hosts it is brokered: a guest holds only a
// placeholder, which the proxy replaces. Without, the guest gets it as a file.
type SecretRequest struct {
	Value      []byte   `json:"value,omitempty" doc:"From 4 bytes to 64 KiB. It can never be read back."`
	Minter     string   `json:"minter,omitempty" maxLength:"64" doc:"In place of a value: a program on the server that makes one for each run."`
	Hosts      []string `json:"hosts,omitempty" maxItems:"32" doc:"Broker it, for these names alone. Each must be behind the proxy."`
	Header     string   `json:"header,omitempty" maxLength:"100" doc:"The header in which the proxy replaces the placeholder; Authorization by default."`
	TTLSeconds float64  `json:"ttl_seconds,omitempty" minimum:"0" doc:"30 days by default."`
}

// A Secret is all that can be read of a secret.
type Secret struct {
	Key     string    `json:"key"`
	Minter  string    `json:"minter,omitempty"`
	Hosts   []string  `json:"hosts,omitempty" doc:"Present if it is brokered."`
	Header  string    `json:"header,omitempty"`
	Actor   string    `json:"actor"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
}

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
