package observe

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
)

// Connections tells of each connection that a namespace begins to track. Asking
// later would not do: a probe that gets a reset is forgotten at once.
type Connections struct{ *socket }

// OpenConnections starts to listen.
func OpenConnections(ns *netns.Namespace) (*Connections, error) {
	s, err := dial(ns, 1<<(unix.NFNLGRP_CONNTRACK_NEW-1))
	return &Connections{s}, err
}

// Read passes on some waiting connections, each as its first packet came and as
// a reply will come, and reports whether there were any.
func (c *Connections) Read(each func(original, reply Tuple)) (bool, error) {
	return c.read(func(kind uint16, body []byte) {
		if kind != unix.NFNL_SUBSYS_CTNETLINK<<8 {
			return
		}
		var tuples [2]Tuple
		for kind, v := range attributes(body[4:]) {
			if kind == 1 || kind == 2 {
				tuples[kind-1] = parseTuple(v)
			}
		}
		each(tuples[0], tuples[1])
	})
}

// parseTuple reads a CTA_TUPLE of linux/netfilter/nfnetlink_conntrack.h.
func parseTuple(b []byte) (t Tuple) {
	const (
		addresses, transport              = 1, 2
		src4, src6                        = 1, 3
		number, srcPort, dstPort, id, id6 = 1, 2, 3, 4, 7
	)
	for part, b := range attributes(b) {
		for kind, v := range attributes(b) {
			switch {
			case part == addresses && (kind == src4 || kind == src6):
				t.Src, _ = netip.AddrFromSlice(v)
			case part == addresses:
				t.Dst, _ = netip.AddrFromSlice(v)
			case part != transport:
			case kind == number && len(v) == 1:
				t.Protocol = v[0]
			case len(v) != 2:
			case kind == srcPort:
				t.SrcPort = binary.BigEndian.Uint16(v)
			case kind == dstPort:
				t.DstPort = binary.BigEndian.Uint16(v)
			case kind == id || kind == id6:
				t.SrcPort = binary.BigEndian.Uint16(v)
				t.DstPort = t.SrcPort
			}
		}
	}
	return t
}
