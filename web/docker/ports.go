package docker

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/netip"
	"strconv"

	"github.com/moby/moby/api/types/network"

	"engage/internal/forward"
)

const maxPorts = 100

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// A port is a guest's, to be published on this host.
type port struct {
	guest network.Port
	// host is zero for any free one.
	host uint16
	// wanted is the address that the client asked for, if any.
	wanted netip.Addr
}

func readPorts(bindings network.PortMap) (ports []port, _ error) {
	for guest, list := range bindings {
		for _, b := range list {
			host, err := strconv.ParseUint(cmp.Or(b.HostPort, "0"), 10, 16)
			if err != nil || guest.Proto() != network.TCP {
				return nil, invalid("cannot publish %s on %.40q: a tunnel joins one TCP port to another", guest, b.HostPort)
			}
			ports = append(ports, port{guest, uint16(host), b.HostIP})
		}
	}
	if len(ports) > maxPorts {
		return nil, invalid("a container can publish up to %d ports", maxPorts)
	}
	return ports, nil
}

// A tunnel is a published port. Each of its connections passes the server's gate.
type tunnel struct {
	port
	close func()
}

func (d *daemon) publish(c *container) (tunnels []tunnel, _ error) {
	for _, p := range c.ports {
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, p.host)))
		if err != nil {
			closeTunnels(tunnels)
			return nil, conflict("cannot publish port %s: %v", p.guest, err)
		}
		p.host = listener.Addr().(*net.TCPAddr).AddrPort().Port()
		ctx, cancel := context.WithCancel(d.life)
		tunnels = append(tunnels, tunnel{p, func() { cancel(); listener.Close() }})
		go func() {
			err := forward.Port(ctx, listener, func(ctx context.Context) (io.ReadWriteCloser, error) {
				return d.Client.Dial(ctx, c.vm, netip.AddrPortFrom(loopback, p.guest.Num()).String())
			})
			if err != nil {
				d.Notice("%s: port %d is no longer published: %v", c.name, p.host, err)
			}
		}()
	}
	return tunnels, nil
}

func closeTunnels(tunnels []tunnel) {
	for _, t := range tunnels {
		t.close()
	}
}
