package docker

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/network"
)

const defaultNetwork = "bridge"

// A bridge is only a name, for clients that insist on one. Containers on it do not reach each other.
type bridge struct {
	ID                  string `json:"Id"`
	Name, Driver, Scope string
	Created             time.Time
	Labels              map[string]string
}

func newBridge(name string, labels map[string]string) *bridge {
	return &bridge{ID: newID(), Name: name, Driver: "bridge", Scope: "local", Created: time.Now().UTC(), Labels: labels}
}

// findNetwork takes a name or an ID, and needs the daemon's lock.
func (d *daemon) findNetwork(name string) *bridge {
	const shortID = 12
	for _, b := range d.networks {
		if b.Name == name || len(name) >= shortID && strings.HasPrefix(b.ID, name) {
			return b
		}
	}
	return nil
}

func (d *daemon) createNetwork(w http.ResponseWriter, r *http.Request) error {
	var req network.CreateRequest
	if err := decode(w, r, &req); err != nil {
		return err
	}
	if !validName.MatchString(req.Name) {
		return invalid("%.200q cannot name a network", req.Name)
	}
	if req.Driver != "" && req.Driver != "bridge" || req.Internal {
		return forbidden("every container has the engagement's scope as its network, so there is no other driver and no internal network. Leave those options out")
	}
	b := newBridge(req.Name, req.Labels)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.networks[b.Name] != nil {
		return conflict("network with name %s already exists", b.Name)
	}
	d.networks[b.Name] = b
	return reply(w, http.StatusCreated, network.CreateResponse{ID: b.ID, Warning: "each container is a VM of its own, and does not reach the others"})
}

func (d *daemon) listNetworks(w http.ResponseWriter, r *http.Request) error {
	f, err := readFilters(r, "id", "label", "name")
	if err != nil {
		return err
	}
	d.mu.Lock()
	list := slices.Collect(maps.Values(d.networks))
	d.mu.Unlock()
	return reply(w, http.StatusOK, slices.DeleteFunc(list, func(b *bridge) bool { return !f.named(b.Name) || !f.identified(b.ID) || !f.labelled(b.Labels) }))
}

func (d *daemon) inspectNetwork(w http.ResponseWriter, r *http.Request) error {
	d.mu.Lock()
	b := d.findNetwork(r.PathValue("name"))
	d.mu.Unlock()
	if b == nil {
		return notFound("network %.200s not found", r.PathValue("name"))
	}
	return reply(w, http.StatusOK, b)
}

func (d *daemon) deleteNetwork(w http.ResponseWriter, r *http.Request) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	b := d.findNetwork(r.PathValue("name"))
	if b == nil {
		return notFound("network %.200s not found", r.PathValue("name"))
	}
	if b.Name == defaultNetwork {
		return forbidden("%s is a pre-defined network and cannot be removed", b.Name)
	}
	delete(d.networks, b.Name)
	return empty(w, http.StatusNoContent, nil)
}
