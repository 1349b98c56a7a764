package docker

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"engage/internal/imageref"
)

// vmLabel tells a client which VM of the record its container is.
const vmLabel = "engage.vm"

// The methods of a container in this file need the daemon's lock.

func (c *container) state() (state api.State, status string) {
	stamp := func(t time.Time) string { return t.Format(time.RFC3339Nano) }
	state = api.State{Status: api.StateCreated, StartedAt: stamp(time.Time{}), FinishedAt: stamp(time.Time{})}
	p := c.last()
	if p == nil {
		return state, "Created"
	}
	if state.StartedAt = stamp(p.began); p.exit == nil {
		state.Status, state.Running = api.StateRunning, true
		return state, "Up " + units.HumanDuration(time.Since(p.began))
	}
	state.Status, state.ExitCode, state.Error, state.FinishedAt = api.StateExited, p.exit.code, p.exit.why, stamp(p.exit.at)
	return state, fmt.Sprintf("Exited (%d) %s ago", p.exit.code, units.HumanDuration(time.Since(p.exit.at)))
}

func (c *container) dockerLabels() map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, c.config.Labels)
	labels[vmLabel] = c.vm
	return labels
}

func (c *container) networkName() string {
	if c.host.NetworkMode.IsDefault() {
		return defaultNetwork
	}
	return cmp.Or(string(c.host.NetworkMode), defaultNetwork)
}

// endpoints gives no address, since this host has no route to a guest.
func (c *container) endpoints() map[string]*network.EndpointSettings {
	return map[string]*network.EndpointSettings{c.networkName(): {}}
}

func (c *container) mountPoints() []api.MountPoint {
	points := []api.MountPoint{}
	for _, m := range c.mounts {
		points = append(points, api.MountPoint{Type: m.kind, Name: m.volume, Source: m.source, Destination: m.target, RW: true})
	}
	return points
}

func (d *daemon) inspect(w http.ResponseWriter, _ *http.Request, c *container) error {
	config, argv, ports := c.config, c.argv(), network.PortMap{}
	config.Hostname, config.User, config.WorkingDir = "engage", cmp.Or(config.User, c.image.User), cmp.Or(config.WorkingDir, c.image.Dir)
	config.Env = slices.Concat(c.image.Env, config.Env)
	d.mu.Lock()
	state, _ := c.state()
	config.Labels = c.dockerLabels()
	for _, t := range c.open {
		ports[t.guest] = append(ports[t.guest], network.PortBinding{HostIP: loopback, HostPort: strconv.Itoa(int(t.host))})
	}
	d.mu.Unlock()
	return reply(w, http.StatusOK, api.InspectResponse{
		ID: c.id, Name: "/" + c.name, Created: c.created.Format(time.RFC3339Nano), Path: argv[0], Args: argv[1:], Image: c.image.ID, Driver: "engage", Platform: "linux",
		State: &state, Config: &config, HostConfig: &c.host, Mounts: c.mountPoints(), NetworkSettings: &api.NetworkSettings{Ports: ports, Networks: c.endpoints()},
	})
}

func (c *container) summary() api.Summary {
	state, status := c.state()
	s := api.Summary{
		ID: c.id, Names: []string{"/" + c.name}, Image: c.config.Image, ImageID: c.image.ID, Command: strings.Join(c.argv(), " "), Created: c.created.Unix(),
		State: state.Status, Status: status, Labels: c.dockerLabels(), Ports: []api.PortSummary{}, Mounts: c.mountPoints(),
		NetworkSettings: &api.NetworkSettingsSummary{Networks: c.endpoints()},
	}
	s.HostConfig.NetworkMode = c.networkName()
	for _, t := range c.open {
		s.Ports = append(s.Ports, api.PortSummary{IP: loopback, PrivatePort: t.guest.Num(), PublicPort: t.host, Type: "tcp"})
	}
	return s
}

func (d *daemon) list(w http.ResponseWriter, r *http.Request) error {
	f, err := readFilters(r, "ancestor", "id", "label", "name", "status")
	if err != nil {
		return err
	}
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit")) // none, if it is no number
	all := flag(r, "all") || limit > 0 || len(f["status"]) > 0
	list := []api.Summary{}
	d.mu.Lock()
	for _, c := range slices.SortedFunc(maps.Values(d.containers), func(a, b *container) int { return b.created.Compare(a.created) }) {
		s := c.summary()
		if c.vm != "" && (all || s.State == api.StateRunning) && f.named(c.name, "/"+c.name) && f.identified(c.id) && f.labelled(s.Labels) &&
			f.match("status", func(status string) bool { return status == string(s.State) }) &&
			f.match("ancestor", func(name string) bool {
				return name == c.image.ID || slices.Contains(c.image.Tags, imageref.Normal(name))
			}) {
			list = append(list, s)
		}
	}
	d.mu.Unlock()
	if limit > 0 {
		list = list[:min(limit, len(list))]
	}
	return reply(w, http.StatusOK, list)
}
