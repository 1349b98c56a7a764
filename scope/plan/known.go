package plan

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"engage/scope"
)

// Finds is a kind of knowledge that a batch gives.
type Finds string

// A batch leaves a list for [Known.ReadLookups], or else nmap's report.
const (
	FindsAddresses Finds = "addresses"
	FindsHosts     Finds = "hosts"
	FindsServices  Finds = "services"
)

// Known is what a plan's batches have found. It comes from guests and targets,
// and is trusted with nothing.
type Known struct {
	// Addresses says where each name leads.
	Addresses map[string][]netip.Addr
	// Probed are the addresses that a discovery has tried to its end.
	Probed   []netipx.IPRange
	Answered []netip.Addr
	Services []Service

	// foreseen stands for knowledge that is yet to come.
	foreseen bool
}

// A Service is an open port.
type Service struct {
	Addr  netip.Addr
	Proto scope.Proto
	Port  uint16
	// Name is nmap's. Unless Probed, it is a guess from the port's number.
	Name        string
	TLS, Probed bool
}

// Add takes in what another batch found.
func (k *Known) Add(more *Known) {
	if k.Addresses == nil {
		k.Addresses = map[string][]netip.Addr{}
	}
	maps.Copy(k.Addresses, more.Addresses)
	k.Probed, k.Answered, k.Services = append(k.Probed, more.Probed...), append(k.Answered, more.Answered...), append(k.Services, more.Services...)
}

// silent returns the addresses that were probed and never answered.
func (k *Known) silent() *netipx.IPSetBuilder {
	var b netipx.IPSetBuilder
	for _, r := range k.Probed {
		b.AddRange(r)
	}
	for _, addr := range k.Answered {
		b.Remove(addr)
	}
	return &b
}

// services returns each open port once, in order.
func (k *Known) services() []Service {
	type place struct {
		netip.AddrPort
		proto scope.Proto
	}
	at := map[place]Service{}
	for _, s := range k.Services {
		if p := (place{netip.AddrPortFrom(s.Addr, s.Port), s.Proto}); s.Probed || !at[p].Probed {
			at[p] = s
		}
	}
	return slices.SortedFunc(maps.Values(at), func(a, b Service) int {
		if order := netip.AddrPortFrom(a.Addr, a.Port).Compare(netip.AddrPortFrom(b.Addr, b.Port)); order != 0 {
			return order
		}
		return strings.Compare(string(a.Proto), string(b.Proto))
	})
}

func (s Service) isWeb() bool {
	return s.Proto == scope.TCP && (strings.HasPrefix(s.Name, "http") || strings.HasSuffix(s.Name, "-http"))
}

func (s Service) isTLS() bool {
	return s.TLS || s.Proto == scope.TCP && (s.Name == "ssl" || strings.HasPrefix(s.Name, "https"))
}

func (s Service) ports() scope.Ports { return scope.Ports{{Proto: s.Proto, From: s.Port, To: s.Port}} }

// portsOf returns the ports that any of the services has.
func portsOf(services []Service) scope.Ports {
	var all scope.Ports
	for _, s := range services {
		all = append(all, s.ports()...)
	}
	return all.Plus(nil)
}
