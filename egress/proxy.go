package egress

import (
	"errors"
	"fmt"

	"engage/egress/internal/exchange"
	"engage/egress/internal/proxy"
)

// Proxy is what a network needs to reach the names that its scope puts behind
// the proxy. The resolver answers each with one address on the guest's own link,
// and the proxy there makes connections of its own, through the same guard.
type Proxy struct {
	ProxySettings
	// ToolUplink is the way to the tool sources and the services. ToolBytes and ServiceBytes
	// are how much more the engagement may exchange with each. Like Caps.RemainingBytes,
	// they can only lower what is left, except with a higher revision number.
	ToolUplink              Uplink
	ToolBytes, ServiceBytes int64
}

func (p *Proxy) validate() error {
	switch {
	case p == nil:
	case p.Authority == nil || p.Authority.Leaf == nil || p.Conceal == nil || p.Redact == nil:
		return errors.New("a proxy needs its Authority with a Leaf, Conceal and Redact")
	case !(p.Share > 0 && p.Share <= 1): // a rate of zero would be no limit
		return fmt.Errorf("the proxy's share is %v: it must be above 0 and at most 1", p.Share)
	}
	return nil
}

// The proxy's own types.
type (
	// ProxySettings are its CA, its secrets, and what it records or replays.
	// Authority, Share, Conceal and Redact must be set. With Replay, nothing leaves the network at all.
	ProxySettings = proxy.Settings
	// A Secret is a value that it puts in a header, in place of a placeholder.
	Secret = proxy.Secret
	// A Request is the record of what the guest asked of it, or of a target.
	Request = exchange.Request
	// A Redactor hides secrets in text.
	Redactor = exchange.Redactor
	// A Recording is what servers answered.
	Recording = proxy.Recording
)

// ReadRecording reads what ProxySettings.Record was given, in that order.
func ReadRecording(exchanges [][]byte) (*Recording, error) { return proxy.ReadRecording(exchanges) }

// The origins of the proxy's flows. Each is allowed if Scope.DecideProxy says so for Name and Target.
const (
	FromProxy Origin = "proxy"
	// FromTools went to a tool source, by the tool uplink.
	FromTools Origin = "tool"
	// FromService went to a service, likewise.
	FromService Origin = "service"
)
