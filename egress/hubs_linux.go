package egress

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"

	"engage/egress/internal/netns"
	"engage/egress/internal/nft"
	"engage/egress/internal/ruleset"
	"engage/egress/internal/uplink"
)

const hubFile = "hub.json"

type hubRecord struct {
	Version   int          `json:"version"`
	Slot      ruleset.Slot `json:"slot"`
	Namespace string       `json:"namespace,omitempty"`
	Interface string       `json:"interface,omitempty"`
	Source    netip.Addr   `json:"source,omitzero"`
}

func (g *Guard) uplinkPath(u Uplink) string {
	if u.Namespace == "" {
		return g.host.Path()
	}
	return u.Namespace
}

// hubKey includes the uplink, so that while an amendment moves an engagement, no
// network sends to the old scope's addresses by the new way out.
func hubKey(r Revision, identity uint64) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %s", r.Engagement, identity, r.Uplink.Interface, r.Uplink.Source))
	return fmt.Sprintf("%x", sum[:12])
}

// join takes a seat at the revision's hub, and makes the hub if there is none.
func (g *Guard) join(r Revision, identity uint64) (*hub, ruleset.Seat, error) {
	g.hubsMu.Lock()
	defer g.hubsMu.Unlock()
	key := hubKey(r, identity)
	h, err := g.loadHub(key)
	if errors.Is(err, ErrGone) {
		if err = g.removeHub(key); err == nil {
			h, err = g.makeHub(key, r.Uplink)
		}
	}
	if err != nil {
		return nil, ruleset.Seat{}, err
	}
	if len(h.seats) >= maxSeats {
		return nil, ruleset.Seat{}, fmt.Errorf("an engagement can have %d networks on one worker", maxSeats)
	}
	// At random, so that late replies to an earlier VM find nobody.
	seat := ruleset.Seat{Slot: h.link.Slot}
	for seat.Number == 0 || h.seats[seat.Number] {
		seat.Number = rand.N(ruleset.Seats)
	}
	h.seats[seat.Number] = true
	return h, seat, nil
}

// maxSeats is below the 1,024 chains that the kernel runs at one hook.
const maxSeats = 1000

// leave gives up a seat, and removes the hub if that was its last.
func (g *Guard) leave(key string, seat ruleset.Seat) error {
	var emptied *hub
	defer func() {
		// After a scan this takes seconds, for which other hubs need not wait.
		if emptied != nil {
			emptied.link.Forget()
			emptied.release()
		}
	}()
	g.hubsMu.Lock()
	defer g.hubsMu.Unlock()
	h, err := g.loadHub(key)
	if errors.Is(err, ErrGone) {
		return g.removeHub(key)
	} else if err != nil {
		return err
	}
	if delete(h.seats, seat.Number); len(h.seats) > 0 {
		return errors.Join(h.ns.Cut(seat.Name()), h.rules.Remove(seat.Name()), h.serve(seat, false, nil))
	}
	delete(g.hubs, key)
	h.halt()
	emptied = h
	return h.erase(false)
}

func (g *Guard) newHub(key string) *hub {
	return &hub{key: key, dir: filepath.Join(g.dir, hubsDir, key), seats: map[int]bool{}, reserved: map[ruleset.Forward]func(){}}
}

func (g *Guard) makeHub(key string, u Uplink) (_ *hub, err error) {
	h := g.newHub(key)
	defer func() {
		if err != nil {
			h.release()
			err = errors.Join(fmt.Errorf("uplink %s: %w", u.Name, err), g.removeHub(key))
		}
	}()
	if h.beyond, err = netns.Open(g.uplinkPath(u)); err != nil {
		return nil, err
	}
	h.link = uplink.New(h.beyond, ruleset.Exit{Interface: u.Interface, Source: u.Source})
	if h.ns, err = netns.New(); err != nil {
		return nil, err
	}
	h.rules = nft.Connect(h.ns)
	if err := os.Mkdir(h.dir, 0o700); err != nil {
		return nil, err
	}
	// The uplink's own path may be gone by the time that there is cleaning up to do.
	err = errors.Join(h.beyond.Pin(filepath.Join(h.dir, "uplink")), h.ns.Pin(filepath.Join(h.dir, "ns")), h.rules.Install(ruleset.Caps{}.Table()))
	if err != nil {
		return nil, err
	}
	err = h.link.Attach(h.ns, func() error {
		return writeRecord(filepath.Join(h.dir, hubFile), hubRecord{recordVersion, h.link.Slot, u.Namespace, u.Interface, u.Source})
	})
	if err != nil {
		return nil, err
	}
	return h, g.startHub(h)
}

// loadHub returns a hub that is open or on disk, or ErrGone.
func (g *Guard) loadHub(key string) (_ *hub, err error) {
	if h := g.hubs[key]; h != nil {
		return h, nil
	}
	h := g.newHub(key)
	defer func() {
		if err != nil {
			h.release()
		}
	}()
	record, err := h.readRecord()
	if err != nil {
		return nil, err
	}
	if err := h.reopenLink(record, filepath.Join(h.dir, "uplink")); err != nil {
		return nil, err
	}
	if h.ns, err = netns.Open(filepath.Join(h.dir, "ns")); err != nil {
		return nil, err
	}
	h.rules = nft.Connect(h.ns)
	seats, err := g.seatsOnDisk()
	if err != nil {
		return nil, err
	}
	for _, number := range seats[key] {
		h.seats[number] = true
	}
	return h, g.startHub(h)
}

func (h *hub) readRecord() (record hubRecord, err error) {
	if err = readRecord(filepath.Join(h.dir, hubFile), &record); errors.Is(err, fs.ErrNotExist) {
		err = ErrGone
	}
	return record, err
}

func (h *hub) reopenLink(record hubRecord, path string) (err error) {
	if h.beyond, err = netns.Open(path); err != nil {
		return err
	}
	h.link = uplink.New(h.beyond, ruleset.Exit{Slot: record.Slot, Interface: record.Interface, Source: record.Source})
	return nil
}

func (g *Guard) startHub(h *hub) (err error) {
	if h.identity, err = netns.Identity(h.beyond.Path()); err != nil {
		return err
	}
	_ = h.sync() // an uplink that cannot be set up is down, and says why
	if h.nat, err = watchTranslations(h.beyond, h.link.Slot); err != nil {
		return err
	}
	var ctx context.Context
	ctx, h.stop = context.WithCancel(context.Background())
	h.done.Go(func() { h.watch(ctx) })
	h.done.Go(h.nat.follow)
	g.hubs[h.key] = h
	return nil
}

// removeHub removes whatever exists of a hub that is not open.
func (g *Guard) removeHub(key string) error {
	h := g.newHub(key)
	defer h.release()
	record, err := h.readRecord()
	if err == nil {
		err = h.reopenLink(record, filepath.Join(h.dir, "uplink"))
	}
	// The mounts go with a worker that had a mount namespace of its own, but its rules stay in the uplink.
	unsure := errors.Is(err, ErrGone) && record.Slot != 0
	if unsure {
		err = h.reopenLink(record, g.uplinkPath(Uplink{Namespace: record.Namespace}))
	}
	if err != nil && !errors.Is(err, ErrGone) {
		return err
	}
	return h.erase(unsure)
}

func (h *hub) erase(unsure bool) error {
	if h.link != nil {
		if err := h.link.Detach(unsure); err != nil {
			return fmt.Errorf("leave the uplink: %w", err)
		}
	}
	// The slot is free now, and must not be taken from its next owner.
	err := errors.Join(os.RemoveAll(filepath.Join(h.dir, hubFile)), netns.Unpin(filepath.Join(h.dir, "ns")), netns.Unpin(filepath.Join(h.dir, "uplink")))
	if err != nil {
		return err
	}
	return os.RemoveAll(h.dir)
}

// reapHubs removes the hubs at which no network has a seat.
func (g *Guard) reapHubs() error {
	seats, err := g.seatsOnDisk()
	if err != nil {
		return err
	}
	keys, err := names(filepath.Join(g.dir, hubsDir))
	for _, key := range keys {
		if len(seats[key]) == 0 {
			err = errors.Join(err, g.removeHub(key))
		}
	}
	return err
}

func (g *Guard) seatsOnDisk() (map[string][]int, error) {
	ids, err := names(filepath.Join(g.dir, networksDir))
	seats := map[string][]int{}
	for _, id := range ids {
		var record networkRecord
		if e := readRecord(filepath.Join(g.dir, networksDir, id, networkFile), &record); e == nil {
			seats[record.Hub] = append(seats[record.Hub], record.Seat.Number)
		} else if !errors.Is(e, fs.ErrNotExist) {
			err = errors.Join(err, e)
		}
	}
	return seats, err
}
