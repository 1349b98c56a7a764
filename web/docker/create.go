package docker

import (
	"cmp"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	api "github.com/moby/moby/api/types/container"

	"engage/engagement"
)

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{1,127}$`)

// create asks for the container's VM at once, so that it boots while the client attaches and copies.
func (d *daemon) create(w http.ResponseWriter, r *http.Request) error {
	c, err := d.readContainer(w, r)
	if err != nil {
		return err
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	if err := d.register(c); err != nil {
		return err
	}
	// Not cancellable: a VM that is queued must be known, so that it can be removed.
	vms, err := d.Client.CreateVMs(d.life, d.Engagement, engagement.VMRequest{Machine: d.machine(c), Labels: c.labels(), Reason: d.Reason})
	if err != nil {
		d.forget(c)
		return err
	}
	d.change(c, func() { c.vm = vms[0].ID })
	warnings := c.warnings()
	for _, warning := range warnings {
		d.Notice("%s: %s", c.name, warning)
	}
	return reply(w, http.StatusCreated, api.CreateResponse{ID: c.id, Warnings: warnings})
}

// readContainer reads a request for a container, and fills in what its image says.
func (d *daemon) readContainer(w http.ResponseWriter, r *http.Request) (_ *container, err error) {
	var req api.CreateRequest
	if err := decode(w, r, &req); err != nil {
		return nil, err
	}
	if req.Config == nil || req.Image == "" {
		return nil, invalid("a container needs an image")
	}
	c := &container{id: newID(), created: time.Now().UTC(), config: *req.Config, host: *cmp.Or(req.HostConfig, &api.HostConfig{}), changed: make(chan struct{})}
	if c.name = cmp.Or(strings.TrimPrefix(r.URL.Query().Get("name"), "/"), "engage-"+c.id[:12]); !validName.MatchString(c.name) {
		return nil, invalid("%.200q cannot name a container; use 2 to 128 letters, digits and _ . -", c.name)
	}
	if c.config.WorkingDir != "" && !path.IsAbs(c.config.WorkingDir) {
		return nil, invalid("the working directory %.200q is not an absolute path", c.config.WorkingDir)
	}
	c.host.LogConfig = api.LogConfig{Type: "json-file"} // Python's SDK reads the logs of no other kind
	if err := c.refuseHost(); err != nil {
		return nil, err
	}
	if c.ports, err = readPorts(c.host.PortBindings); err != nil {
		return nil, err
	}
	if c.mounts, err = d.readMounts(&c.host); err != nil {
		return nil, err
	}
	if c.image, err = d.findImage(r.Context(), c.config.Image); err != nil {
		return nil, err
	}
	return c, c.inherit()
}

// inherit takes the command from the image, as far as the client has given none.
func (c *container) inherit() error {
	config := &c.config
	if len(config.Entrypoint) == 0 && len(config.Cmd) == 0 {
		config.Cmd = c.image.Cmd
	}
	if config.Entrypoint == nil {
		config.Entrypoint = c.image.Entrypoint
	} else if slices.Equal(config.Entrypoint, []string{""}) { // as --entrypoint "" sends
		config.Entrypoint = nil
	}
	if len(c.argv()) == 0 {
		return invalid("no command specified")
	}
	return nil
}

// refuseHost refuses what would give the container a part of a host, or of another container.
func (c *container) refuseHost() error {
	h := &c.host
	switch {
	case h.NetworkMode.IsHost():
		return forbidden("host networking would bypass the scope. Leave --network out: the container reaches every target without it, and -p publishes a port on loopback")
	case h.NetworkMode.IsNone() || c.config.NetworkDisabled:
		return forbidden("a container always has the engagement's scope, so it cannot be promised no network. Leave that option out, and narrow the scope with `engage docker --target`")
	case len(h.Devices)+len(h.DeviceRequests)+len(h.DeviceCgroupRules) > 0:
		return forbidden("no device of a host can be given to a container. Leave --device and --gpus out: its VM has devices of its own, /dev/net/tun among them")
	case h.PidMode.IsHost() || h.IpcMode.IsHost() || h.UTSMode.IsHost() || h.UsernsMode.IsHost() || h.CgroupnsMode.IsHost():
		return forbidden("a container is a VM, and shares no namespace with a host. Leave the option with the value host out")
	case h.NetworkMode.IsContainer() || h.PidMode.IsContainer() || h.IpcMode.IsContainer() || len(h.Links)+len(h.VolumesFrom) > 0:
		return forbidden("each container is a VM of its own, and shares nothing with another. Run both programs in one container, with docker exec")
	case h.PublishAllPorts:
		return invalid("name each port to publish, with -p")
	}
	return nil
}

// warnings names what was asked for and does not hold as it would in Docker.
func (c *container) warnings() []string {
	h, list := &c.host, []string{}
	var ignored []string
	for option, asked := range map[string]bool{
		"--add-host": len(h.ExtraHosts) > 0, "--dns": len(h.DNS)+len(h.DNSSearch)+len(h.DNSOptions) > 0, "--hostname": c.config.Hostname != "",
		"--cap-drop": len(h.CapDrop) > 0, "--security-opt": len(h.SecurityOpt) > 0, "--read-only": h.ReadonlyRootfs, "--group-add": len(h.GroupAdd) > 0,
		"--sysctl": len(h.Sysctls) > 0, "--ulimit": len(h.Ulimits) > 0, "--pids-limit": h.PidsLimit != nil && *h.PidsLimit > 0, "--shm-size": h.ShmSize > 0,
		"--restart": !h.RestartPolicy.IsNone(), "--health-cmd": c.config.Healthcheck != nil,
	} {
		if asked {
			ignored = append(ignored, option)
		}
	}
	if slices.Sort(ignored); len(ignored) > 0 {
		list = append(list, "these have no effect in a VM of engage: "+strings.Join(ignored, ", "))
	}
	for _, m := range c.mounts {
		if warning := m.warning(); warning != "" {
			list = append(list, warning)
		}
	}
	if slices.ContainsFunc(c.ports, func(p port) bool { return p.wanted.IsValid() && p.wanted != loopback }) {
		list = append(list, "ports are published on 127.0.0.1 alone")
	}
	return list
}

func (d *daemon) machine(c *container) engagement.Machine {
	const leastMemory = 192
	m := d.Machine
	m.Toolkit = c.image.toolkit
	if c.host.Memory > 0 {
		m.MemoryMiB = max(int(c.host.Memory>>20), leastMemory)
	}
	if c.host.NanoCPUs > 0 {
		m.CPUs = int((c.host.NanoCPUs-1)/1e9 + 1)
	}
	return m
}

// register takes the container's name and volumes.
func (d *daemon) register(c *container) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closing {
		return conflict("the socket is closing")
	}
	if mode := c.host.NetworkMode; mode != "" && !mode.IsDefault() && d.findNetwork(string(mode)) == nil {
		return notFound("network %.200s not found", mode)
	}
	for _, other := range d.containers {
		if other.name == c.name {
			return conflict("Conflict. The container name %q is already in use by container %q. Remove that container to reuse the name", "/"+c.name, other.id)
		}
	}
	if err := d.takeVolumes(c); err != nil {
		return err
	}
	d.containers[c.id] = c
	return nil
}
