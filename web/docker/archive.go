package docker

import (
	"archive/tar"
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"

	api "github.com/moby/moby/api/types/container"

	"engage/engagement"
	"engage/web/client"
)

// exact has the guest give an entry its owner and its whole mode, as Docker does.
func exact(h *tar.Header) *tar.Header {
	h.PAXRecords, h.Format = map[string]string{engagement.ExactRecord: "1"}, tar.FormatPAX
	return h
}

// copyIn unpacks in a folder of the container what pack writes.
func (d *daemon) copyIn(ctx context.Context, c *container, dir string, pack func(*tar.Writer) error) error {
	r, w := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		buffer := bufio.NewWriterSize(w, 256<<10)
		archive := tar.NewWriter(buffer)
		err := pack(archive)
		if err == nil {
			err = errors.Join(archive.Close(), buffer.Flush())
		}
		w.CloseWithError(err)
		packed <- err
	}()
	err := d.Client.CopyIn(ctx, c.vm, dir, r)
	r.Close()
	if cause := <-packed; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}

// stat describes the request's path. It follows links, since none comes out of a guest.
func (d *daemon) stat(r *http.Request, c *container) (name string, stat api.PathStat, _ error) {
	asked := r.URL.Query().Get("path")
	if asked == "" {
		return "", stat, invalid("the path is empty")
	}
	if err := d.awaitVM(r.Context(), c); err != nil {
		return "", stat, err
	}
	name = path.Join("/", asked)
	info, err := d.Client.Stat(r.Context(), c.vm, name)
	if engagement.CodeOf(err) == engagement.CodeNotFound {
		return "", stat, notFound("Could not find the file %s in container %s", asked, c.name)
	} else if err != nil {
		return "", stat, err
	}
	stat = api.PathStat{Name: path.Base(name), Size: info.Size, Mode: fs.FileMode(info.Mode), Mtime: info.Modified}
	switch {
	case info.Kind == engagement.FileKindOther:
		stat.Mode |= fs.ModeIrregular
	case info.Kind == engagement.FileKindFolder:
		stat.Mode |= fs.ModeDir
	case strings.HasSuffix(asked, "/") || path.Base(asked) == ".":
		return "", stat, invalid("%s is not a directory", name)
	}
	if path.Base(asked) == "." { // which asks for what the folder holds
		stat.Name = "."
	}
	return name, stat, nil
}

func (d *daemon) putArchive(w http.ResponseWriter, r *http.Request, c *container) error {
	dir, stat, err := d.stat(r, c)
	if err != nil {
		return err
	}
	if !stat.Mode.IsDir() {
		return invalid("extraction point is not a directory")
	}
	return empty(w, http.StatusOK, d.copyIn(r.Context(), c, dir, func(archive *tar.Writer) error {
		err := copyEntries(archive, tar.NewReader(r.Body), func(h *tar.Header) {
			h.Name = strings.TrimLeft(h.Name, "/")
			if h.Typeflag == tar.TypeGNUSparse { // it is read with its holes filled
				h.Typeflag = tar.TypeReg
			}
			exact(h)
		})
		if errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) {
			return invalid("the archive must be plain tar, and whole: %v", err)
		}
		return err
	}))
}

// copyEntries copies an archive, with each header as edit leaves it.
func copyEntries(to *tar.Writer, from *tar.Reader, edit func(*tar.Header)) error {
	for {
		h, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if h.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		edit(h)
		if err := to.WriteHeader(h); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil {
			return err
		}
	}
}

func (d *daemon) getArchive(w http.ResponseWriter, r *http.Request, c *container) error {
	name, stat, err := d.stat(r, c)
	if err != nil {
		return err
	}
	described, err := json.Marshal(stat)
	if err != nil {
		return err
	}
	w.Header().Set("X-Docker-Container-Path-Stat", base64.StdEncoding.EncodeToString(described))
	if r.Method == http.MethodHead {
		return nil
	}
	if stat.Mode&fs.ModeIrregular != 0 {
		return invalid("%s is a socket, a pipe or a device, and only files and folders come out of a container", name)
	}
	body, err := d.Client.CopyOut(r.Context(), c.vm, name)
	if err != nil {
		return err
	}
	defer body.Close()
	w.Header().Set("Content-Type", "application/x-tar")
	if err := d.repack(tar.NewWriter(w), body, c, stat); err != nil {
		d.Notice("%s: the copy of %s failed: %v", c.name, name, err)
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
	return nil
}

// repack names a folder's files from the folder's own name, as Docker does.
func (d *daemon) repack(archive *tar.Writer, from io.Reader, c *container, stat api.PathStat) error {
	var prefix string
	if stat.Mode.IsDir() && stat.Name != "/" {
		prefix = stat.Name + "/"
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: prefix, Mode: int64(stat.Mode.Perm()), ModTime: stat.Mtime}); err != nil {
			return err
		}
	}
	if err := copyEntries(archive, tar.NewReader(from), func(h *tar.Header) { h.Name, h.Format = prefix+h.Name, tar.FormatUnknown }); err != nil {
		return err
	}
	left, err := client.LeftOut(from)
	if err != nil {
		return err
	}
	for _, o := range left {
		if !o.Special {
			return fmt.Errorf("it would lack %s: %s", o.What(), o.Reason)
		}
		d.Notice("%s: the copy of %s lacks %s: %s", c.name, stat.Name, o.What(), o.Reason)
	}
	return archive.Close()
}
