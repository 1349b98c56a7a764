package egress

import (
	"net/netip"
	"sync"
	"time"

	"engage/egress/internal/netns"
	"engage/egress/internal/nft"
	"engage/egress/internal/observe"
	"engage/egress/internal/ruleset"
)

// A connection is named from our side, whoever began it.
type connection struct {
	near, far netip.AddrPort
	protocol  uint8
}

// outward names the connection of a packet that is leaving.
func outward(t observe.Tuple) connection {
	if t.Protocol == nft.ICMP || t.Protocol == nft.ICMPv6 {
		t.DstPort = 0
	}
	return connection{netip.AddrPortFrom(t.Src, t.SrcPort), netip.AddrPortFrom(t.Dst, t.DstPort), t.Protocol}
}

// recent is a map that keeps at least the entries of two full port scans, by last use.
type recent[K comparable, V any] struct{ young, old map[K]V }

func (r *recent[K, V]) put(k K, v V) {
	if r.young == nil || len(r.young) >= 1<<17 {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[k] = v
}

func (r *recent[K, V]) get(k K) (V, bool) {
	v, ok := r.young[k]
	if !ok {
		if v, ok = r.old[k]; ok {
			r.put(k, v)
		}
	}
	return v, ok
}

// translations knows as what a hub's connections appear beyond the uplink.
type translations struct {
	events *observe.Connections
	block  []netip.Prefix

	mu      sync.Mutex
	sources recent[connection, translation]
}

type translation struct {
	source   netip.AddrPort
	incoming bool // the far end began it
}

func watchTranslations(uplink *netns.Namespace, slot ruleset.Slot) (*translations, error) {
	events, err := observe.OpenConnections(uplink)
	if err != nil {
		return nil, err
	}
	return &translations{events: events, block: slot.Block()}, nil
}

func (t *translations) follow() {
	for t.events.Wait() == nil {
		t.catchUp()
		time.Sleep(observe.Delay) // to be woken for many at once
	}
}

func (t *translations) catchUp() {
	t.mu.Lock()
	defer t.mu.Unlock()
	ours := func(a netip.Addr) bool { return t.block[nft.Index(a)].Contains(a) }
	// Bounded, since the host's other traffic is reported here too.
	for i, more := 0, true; more && i < 1<<17; i++ {
		more, _ = t.events.Read(func(original, reply observe.Tuple) { // an error ends follow
			incoming := ours(reply.Src)
			if incoming {
				original, reply = reply, original
			}
			if ours(original.Src) {
				t.sources.put(outward(original), translation{netip.AddrPortFrom(reply.Dst, reply.DstPort), incoming})
			}
		})
	}
}

func (t *translations) of(c connection) translation {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, _ := t.sources.get(c)
	return found
}
