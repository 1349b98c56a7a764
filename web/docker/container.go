package docker

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	api "github.com/moby/moby/api/types/container"

	"engage/engagement"
)

// ContainerLabel is on each VM and run, and holds its container's name.
const ContainerLabel = "docker.container"

// A container is a VM that stays. Its files outlast its process, until it is removed or its time is up.
type container struct {
	id, name string
	created  time.Time
	image    image
	config   api.Config
	host     api.HostConfig
	mounts   []mount
	ports    []port

	// turn is held while it is created, started or removed. furnished is under it.
	turn      sync.Mutex
	furnished bool

	// Under the daemon's lock.
	vm string
	// starts holds its process for each time that it was started.
	starts  []*process
	open    []tunnel
	removed bool
	// stuck is why it could not be removed when its process ended.
	stuck error
	// changed is closed, and made anew, at each change.
	changed chan struct{}
}

func (c *container) argv() []string { return slices.Concat(c.config.Entrypoint, c.config.Cmd) }

func (c *container) labels() map[string]string { return map[string]string{ContainerLabel: c.name} }

// last returns its latest process, or nil. Like running, it needs the daemon's lock.
func (c *container) last() *process {
	if len(c.starts) == 0 {
		return nil
	}
	return c.starts[len(c.starts)-1]
}

func (c *container) running() *process {
	if p := c.last(); p != nil && p.exit == nil {
		return p
	}
	return nil
}

// command returns what runs in the container. The guest adds the image's own environment, user and folder.
func (c *container) command(argv, env []string, user, dir string) engagement.Command {
	command := engagement.Command{Argv: argv, Env: map[string]string{}, User: cmp.Or(user, c.config.User), Dir: cmp.Or(dir, c.config.WorkingDir)}
	for _, entry := range slices.Concat(c.config.Env, env) {
		if name, value, set := strings.Cut(entry, "="); set {
			command.Env[name] = value
		}
	}
	return command
}

// on makes a handler for a route that names a container.
func (d *daemon) on(handle func(http.ResponseWriter, *http.Request, *container) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		c, err := d.find(r.PathValue("id"))
		if err != nil {
			return err
		}
		return handle(w, r, c)
	}
}

// find takes a container's name, or the start of its ID.
func (d *daemon) find(name string) (*container, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var found []*container
	for id, c := range d.containers {
		switch {
		case c.vm == "": // it is still being created
		case c.name == name:
			return c, nil
		case strings.HasPrefix(id, name):
			found = append(found, c)
		}
	}
	switch len(found) {
	case 0:
		return nil, notFound("No such container: %.200s", name)
	case 1:
		return found[0], nil
	}
	return nil, invalid("multiple IDs found with provided prefix: %s", name)
}

// change runs f under the daemon's lock, and wakes all who await the container.
func (d *daemon) change(c *container, f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
	close(c.changed)
	c.changed = make(chan struct{})
}

// await returns once done, which runs under the daemon's lock, reports true, or the container is removed.
func (d *daemon) await(ctx context.Context, c *container, done func() bool) error {
	for {
		d.mu.Lock()
		over, changed := done() || c.removed, c.changed
		d.mu.Unlock()
		if over {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// current returns the container's process, if it is running.
func (d *daemon) current(c *container) (*process, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := c.running(); p != nil {
		return p, nil
	}
	return nil, conflict("container %s is not running", c.name)
}

func (d *daemon) forget(c *container) {
	d.change(c, func() {
		c.removed = true
		delete(d.containers, c.id)
		maps.DeleteFunc(d.execs, func(_ string, e *execution) bool { return e.container == c })
	})
}

// awaitVM returns once the container's VM can take files.
func (d *daemon) awaitVM(ctx context.Context, c *container) error {
	for {
		vm, err := d.Client.VM(ctx, c.vm, time.Minute)
		switch {
		case err != nil || vm.State == engagement.VMRunning:
			return err
		case vm.State.Final():
			return conflict("the VM of container %s has ended, and its files with it: %s", c.name, vm.StateReason)
		}
	}
}
