package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	api "github.com/moby/moby/api/types/container"
	mounts "github.com/moby/moby/api/types/mount"
)

// A mount is a folder on the VM's own disk. For a bind it starts as a copy of one on this host.
type mount struct {
	kind   mounts.Type
	target string
	volume string
	// source is a bind's path on this host, which is name in folder.
	source, name string
	folder       *os.Root
	readOnly     bool
}

func (m mount) warning() string {
	switch {
	case m.kind == mounts.TypeBind && !m.readOnly:
		return fmt.Sprintf("%s is a copy of %s, made at the start; changes do not come back, so fetch them with docker cp", m.target, m.source)
	case m.kind == mounts.TypeBind:
		return fmt.Sprintf("%s is a copy of %s, made at the start; the container can change only that copy", m.target, m.source)
	case m.volume != "":
		return fmt.Sprintf("the volume %s is a folder of this container, and ends with it", m.volume)
	}
	return ""
}

// readMounts returns a container's mounts, each after those above it.
func (d *daemon) readMounts(h *api.HostConfig) (list []mount, _ error) {
	asked := slices.Clone(h.Mounts)
	for _, bind := range h.Binds {
		parts := strings.Split(bind, ":")
		if len(parts) < 2 || len(parts) > 3 {
			return nil, invalid("invalid volume specification: %.200q", bind)
		}
		m := mounts.Mount{Type: mounts.TypeVolume, Source: parts[0], Target: parts[1], ReadOnly: len(parts) == 3 && slices.Contains(strings.Split(parts[2], ","), "ro")}
		if path.IsAbs(m.Source) {
			m.Type = mounts.TypeBind
		}
		asked = append(asked, m)
	}
	for target := range h.Tmpfs {
		asked = append(asked, mounts.Mount{Type: mounts.TypeTmpfs, Target: target})
	}
	for _, a := range asked {
		m, err := d.readMount(a)
		if err != nil {
			return nil, err
		}
		list = append(list, m)
	}
	slices.SortFunc(list, func(a, b mount) int { return cmp.Compare(a.target, b.target) })
	return list, nil
}

func (d *daemon) readMount(a mounts.Mount) (mount, error) {
	m := mount{kind: a.Type, target: path.Clean(a.Target), readOnly: a.ReadOnly}
	if !path.IsAbs(m.target) || m.target == "/" {
		return m, invalid("invalid mount path %.200q: it must be absolute, and not /", a.Target)
	}
	switch a.Type {
	case mounts.TypeTmpfs:
		return m, nil
	case mounts.TypeBind:
		m.source = filepath.Clean(a.Source)
		return m, d.locate(&m)
	case mounts.TypeVolume:
		m.volume = a.Source
		if o := a.VolumeOptions; o != nil && o.DriverConfig != nil {
			return m, checkVolume(m.volume, o.DriverConfig.Name, o.DriverConfig.Options)
		}
		return m, checkVolume(m.volume, "", nil)
	}
	return m, invalid("there are no mounts of the type %.40q here; use a bind, a volume or a tmpfs", a.Type)
}

// locate finds a bind's source in one of the named folders, out of which no link can lead.
func (d *daemon) locate(m *mount) error {
	if strings.HasSuffix(m.source, ".sock") {
		return forbidden("%.200s cannot be given to a container: a socket of this host would be a way out of the scope. Start further containers from outside", m.source)
	}
	for _, folder := range d.Folders {
		name, err := filepath.Rel(folder.Name(), m.source)
		if err != nil || !filepath.IsLocal(name) {
			continue
		}
		info, err := folder.Stat(name)
		if err != nil {
			return invalid("cannot copy %.200s: %v", m.source, err)
		}
		if !info.IsDir() && !info.Mode().IsRegular() {
			return forbidden("%s is a socket, a pipe or a device, and only files and folders can be copied into a container", m.source)
		}
		m.folder, m.name = folder, filepath.ToSlash(name)
		return nil
	}
	return forbidden("%.200s is a path of the host, which no container is given. Use docker cp, or have a copy made by starting the socket with `engage docker --folder %.200[1]s`", m.source)
}

// furnish makes the container's mounts and its working folder, before it first starts.
func (d *daemon) furnish(ctx context.Context, c *container) error {
	wanted := c.mounts
	if dir := c.config.WorkingDir; dir != "" && dir != c.image.Dir && !slices.ContainsFunc(wanted, func(m mount) bool { return m.target == dir }) {
		wanted = append(slices.Clone(wanted), mount{target: dir})
	}
	if len(wanted) == 0 {
		return nil
	}
	if err := d.awaitVM(ctx, c); err != nil {
		return err
	}
	for _, m := range wanted {
		if err := d.fill(ctx, c, m); err != nil {
			return fmt.Errorf("making %s: %w", m.target, err)
		}
	}
	return nil
}

func (d *daemon) fill(ctx context.Context, c *container, m mount) error {
	switch m.kind {
	case mounts.TypeTmpfs:
		return d.copyIn(ctx, c, m.target, func(archive *tar.Writer) error {
			return archive.WriteHeader(exact(&tar.Header{Typeflag: tar.TypeDir, Name: ".", Mode: 0o1777}))
		})
	case mounts.TypeBind:
		info, err := m.folder.Stat(m.name)
		if err != nil {
			return err
		}
		if !info.IsDir() {
			return d.copyIn(ctx, c, path.Dir(m.target), func(archive *tar.Writer) error { return m.packFile(archive, m.name, path.Base(m.target), info) })
		}
		return d.copyIn(ctx, c, m.target, m.packFolder)
	}
	return d.copyIn(ctx, c, m.target, func(*tar.Writer) error { return nil }) // which makes the folder
}

func (m mount) packFolder(archive *tar.Writer) error {
	return fs.WalkDir(m.folder.FS(), m.name, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		as, err := filepath.Rel(m.name, name)
		if err != nil {
			return err
		}
		return m.packFile(archive, name, filepath.ToSlash(as), info)
	})
}

// packFile writes a link as a link, and passes over sockets, pipes and devices.
func (m mount) packFile(archive *tar.Writer, name, as string, info fs.FileInfo) (err error) {
	var link string
	switch info.Mode().Type() {
	case 0, fs.ModeDir:
	case fs.ModeSymlink:
		if link, err = m.folder.Readlink(name); err != nil {
			return err
		}
	default:
		return nil
	}
	h, err := tar.FileInfoHeader(info, link)
	if err != nil {
		return err
	}
	h.Name, h.Uname, h.Gname = as, "", ""
	if err := archive.WriteHeader(exact(h)); err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := m.folder.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.CopyN(archive, file, h.Size); err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}
