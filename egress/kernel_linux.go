package egress

import (
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
	"engage/egress/internal/nft"
	"engage/egress/internal/ruleset"
	"engage/scope"
)

// Reading a set back shows what the kernel holds, and not what it finds there.
// Kernels have matched keys that no element holds (CVE-2025-38120), in sets with
// many ranges of ports. So the guard first asks a question whose answer it knows:
// of these loopback addresses, each is open on every port but one of its own.
const trialHosts = 24

func trialDest(host, port int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 1, byte(host)}), uint16(1021+2503*port))
}

func trialScope() (dests []scope.Box) {
	for i := range trialHosts {
		shut := trialDest(i, i)
		for _, ports := range [][2]uint16{{1, shut.Port() - 1}, {shut.Port() + 1, 65535}} {
			dests = append(dests, scope.Box{First: shut.Addr(), Last: shut.Addr(), PortRange: scope.PortRange{Proto: scope.UDP, From: ports[0], To: ports[1]}})
		}
	}
	return dests
}

// tryLookups installs trialScope as a scope's are, in a namespace that has only
// loopback, and checks the kernel's verdict on each host with each host's port.
func tryLookups(dests []scope.Box) error {
	ns, err := netns.New()
	if err != nil {
		return err
	}
	defer ns.Close()
	rules := nft.Connect(ns)
	defer rules.Close()
	if err := rules.Install(ruleset.NewDestinations("trial", dests).Trial()); err != nil {
		return err
	}
	return ns.Do(func() error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		for i := range trialHosts * trialHosts {
			host, port := i/trialHosts, i%trialHosts
			to := trialDest(host, port)
			err := unix.Sendto(fd, nil, 0, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
			dropped := errors.Is(err, unix.EPERM)
			if err != nil && !dropped {
				return fmt.Errorf("send on loopback: %w", err)
			}
			if dropped != (host == port) {
				return fmt.Errorf("%w, for %s", errWrongLookup, to)
			}
		}
		return nil
	})
}

var errWrongLookup = errors.New("this kernel's nftables gave the wrong answer to a known lookup")

const kernelFix = "it could let excluded ports through: upgrade the kernel"
