package docker

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"
)

// A volume is only a name. Its files are on the disk of the one container that uses it.
type volume struct {
	Name, Driver, Scope, Mountpoint string
	CreatedAt                       time.Time
	Labels                          map[string]string
}

func newVolume(name string, labels map[string]string) *volume {
	return &volume{Name: name, Driver: "local", Scope: "local", CreatedAt: time.Now().UTC(), Labels: labels}
}

func checkVolume(name, driver string, options map[string]string) error {
	if name != "" && !validName.MatchString(name) {
		return invalid("%.200q cannot name a volume; for a folder of the host, give its absolute path", name)
	}
	if driver != "" && driver != "local" || len(options) > 0 {
		return forbidden("a volume's driver and options would mount something of the host or its network. Leave them out, and copy files in with docker cp")
	}
	return nil
}

// takeVolumes refuses a volume whose files the container would expect and not find. It needs the daemon's lock.
func (d *daemon) takeVolumes(c *container) error {
	for _, m := range c.mounts {
		if d.volumeUser(m.volume) != nil {
			return conflict("the volume %s is a folder of container %s, and cannot be shared; move files with docker cp", m.volume, d.volumeUser(m.volume).name)
		}
	}
	for _, m := range c.mounts {
		if m.volume != "" && d.volumes[m.volume] == nil {
			d.volumes[m.volume] = newVolume(m.volume, nil)
		}
	}
	return nil
}

func (d *daemon) volumeUser(name string) *container {
	for _, c := range d.containers {
		if name != "" && slices.ContainsFunc(c.mounts, func(m mount) bool { return m.volume == name }) {
			return c
		}
	}
	return nil
}

func (d *daemon) createVolume(w http.ResponseWriter, r *http.Request) error {
	var req struct {
		Name, Driver       string
		DriverOpts, Labels map[string]string
	}
	if err := decode(w, r, &req); err != nil {
		return err
	}
	if err := checkVolume(req.Name, req.Driver, req.DriverOpts); err != nil {
		return err
	}
	name := cmp.Or(req.Name, newID())
	d.mu.Lock()
	v := cmp.Or(d.volumes[name], newVolume(name, req.Labels))
	d.volumes[name] = v
	d.mu.Unlock()
	return reply(w, http.StatusCreated, v)
}

func (d *daemon) listVolumes(w http.ResponseWriter, r *http.Request) error {
	f, err := readFilters(r, "label", "name")
	if err != nil {
		return err
	}
	d.mu.Lock()
	list := slices.AppendSeq([]*volume{}, maps.Values(d.volumes))
	d.mu.Unlock()
	list = slices.DeleteFunc(list, func(v *volume) bool { return !f.named(v.Name) || !f.labelled(v.Labels) })
	return reply(w, http.StatusOK, map[string]any{"Volumes": list})
}

func (d *daemon) inspectVolume(w http.ResponseWriter, r *http.Request) error {
	d.mu.Lock()
	v := d.volumes[r.PathValue("name")]
	d.mu.Unlock()
	if v == nil {
		return notFound("get %.200s: no such volume", r.PathValue("name"))
	}
	return reply(w, http.StatusOK, v)
}

func (d *daemon) deleteVolume(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.volumes[name] == nil && !flag(r, "force") {
		return notFound("get %.200s: no such volume", name)
	}
	if c := d.volumeUser(name); c != nil {
		return conflict("remove %s: volume is in use by container %s", name, c.name)
	}
	delete(d.volumes, name)
	return empty(w, http.StatusNoContent, nil)
}
