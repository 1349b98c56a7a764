package egress

import "errors"

// Starve makes the kernel drop the network's packet log, as it would if the worker
// fell far behind, or lets it stop.
func (n *Network) Starve(on bool) (err error) {
	n.rec.mu.Lock()
	defer n.rec.mu.Unlock()
	err = n.rec.cutLocked(ifNews) // so that exactly the packets in between are lost
	for _, s := range n.rec.sources {
		if s != nil {
			err = errors.Join(err, s.log.Starve(on))
		}
	}
	return err
}

// Stall keeps the recorder from reading its logs until resume, as if the worker were frozen.
func (n *Network) Stall() (resume func()) {
	n.rec.mu.Lock()
	return n.rec.mu.Unlock
}
