package observe

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"engage/egress/internal/exchange"
	"engage/egress/internal/netns"
)

// Requests reads which hosts a guest asks for by TLS and HTTP. It only watches:
// what does not fit its buffer between two reads passes unnamed.
type Requests struct{ fd int }

const requestBytes, requestBuffer = 4096, 4 << 20

// OpenRequests starts watching what comes in by a link.
func OpenRequests(ns *netns.Namespace, link string) (*Requests, error) {
	watched, err := ns.Links.LinkByName(link)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", link, err)
	}
	r := new(Requests)
	err = ns.Do(func() (err error) {
		r.fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open a socket for requests: %w", err)
	}
	err = errors.Join(
		unix.SetsockoptInt(r.fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, requestBuffer),
		unix.SetsockoptInt(r.fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
		attachFilter(r.fd, firstSegments()),
		unix.Bind(r.fd, &unix.SockaddrLinklayer{Protocol: etherType(unix.ETH_P_ALL), Ifindex: watched.Attrs().Index}))
	if err != nil {
		r.Close()
		return nil, fmt.Errorf("watch %s for requests: %w", link, err)
	}
	return r, nil
}

// firstSegments passes the TCP segments that begin like a TLS handshake or an
// HTTP request. The guard lets out no packet with options or extension headers.
func firstSegments() []bpf.Instruction {
	drop := bpf.RetConstant{}
	program := []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtProto},
		bpf.JumpIf{Val: unix.ETH_P_IP, SkipFalse: 3},
		bpf.LoadConstant{Dst: bpf.RegX, Val: 20}, bpf.LoadAbsolute{Off: 9, Size: 1}, bpf.Jump{Skip: 2},
		bpf.LoadConstant{Dst: bpf.RegX, Val: 40}, bpf.LoadAbsolute{Off: 6, Size: 1},
		bpf.JumpIf{Val: unix.IPPROTO_TCP, SkipTrue: 1}, drop,
		// X moves past the TCP header.
		bpf.LoadIndirect{Off: 12, Size: 1}, bpf.ALUOpConstant{Op: bpf.ALUOpShiftRight, Val: 4}, bpf.ALUOpConstant{Op: bpf.ALUOpMul, Val: 4},
		bpf.ALUOpX{Op: bpf.ALUOpAdd}, bpf.TAX{},
		bpf.LoadIndirect{Size: 2},
	}
	for _, start := range []string{"\x16\x03", "GE", "HE", "PO", "PU", "PA", "DE", "OP"} {
		program = append(program, bpf.JumpIf{Val: uint32(binary.BigEndian.Uint16([]byte(start))), SkipFalse: 1}, bpf.RetConstant{Val: requestBytes})
	}
	return append(program, drop)
}

// Read passes on the requests that are waiting. A host is the guest's own text.
func (r *Requests) Read(take func(t Tuple, host string)) {
	buf := make([]byte, requestBytes)
	for range requestBuffer / 256 { // more than it holds, so that a guest cannot keep this going
		size, err := unix.Read(r.fd, buf)
		if err != nil {
			return
		}
		p, tcp := parseIP(buf[:size])
		if len(tcp) < 20 {
			continue
		}
		if host := exchange.RequestedHost(skip(tcp, int(tcp[12]>>4)*4)); host != "" {
			take(p.Tuple, host)
		}
	}
}

// Close ends the watch.
func (r *Requests) Close() { unix.Close(r.fd) }
