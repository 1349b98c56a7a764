package main

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/scope"
	"engage/web/client"
)

// guestArgument is VM:PATH. One letter before the colon is a drive, and names no VM.
var guestArgument = regexp.MustCompile(`^([a-z][a-z0-9_-]+):(.*)$`)

func vmCopyCommand() *cobra.Command {
	cmd := online("cp SOURCE DESTINATION", "Copy a file or a folder into or out of a VM", cobra.ExactArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) error {
		from, to := guestArgument.FindStringSubmatch(args[0]), guestArgument.FindStringSubmatch(args[1])
		switch {
		case from == nil && to != nil:
			return copyIn(cmd, c, args[0], to[1], to[2])
		case from != nil && to == nil:
			return copyOut(cmd, c, from[1], cmp.Or(from[2], scope.GuestDir), args[1])
		}
		return errors.New("exactly one of the two must be VM:PATH; write ./ before a file here whose name has a colon")
	})
	cmd.Long = `Copy a file or a folder into or out of a VM. One of the two is VM:PATH, where a
relative path starts at /engage. To copy into a guest's folder, end it with a slash.

Out of a guest come only plain files and folders, at most 10,000 and 1 GiB, and
nothing on this machine is overwritten. Whatever is left out is listed, and the
exit status is 1 if a plain file is among it.`
	cmd.Example = `  engage vm cp wordlists vm-4kq2m7xw5fzc:/opt/
  engage vm cp vm-4kq2m7xw5fzc:out ./results`
	return cmd
}

func copyIn(cmd *cobra.Command, c *client.Client, source, vm, destination string) error {
	absolute, err := filepath.Abs(source)
	if err != nil {
		return err
	}
	dir, name := path.Split(destination)
	if name == "" || name == "." || name == ".." {
		dir, name = destination, filepath.Base(absolute)
	}
	if absolute, err = filepath.EvalSymlinks(absolute); err != nil {
		return err
	}
	archive, w := io.Pipe()
	defer archive.Close()
	go func() { w.CloseWithError(pack(w, absolute, name)) }()
	return c.CopyIn(cmd.Context(), vm, cmp.Or(dir, scope.GuestDir), archive)
}

// pack writes a file or a folder as a tar archive, under another name. Links
// inside a folder stay links, so that none brings in a file from elsewhere.
func pack(w io.Writer, source, name string) error {
	archive := tar.NewWriter(w)
	err := filepath.Walk(source, func(file string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var link string
		if info.Mode()&fs.ModeSymlink != 0 {
			link, err = os.Readlink(file)
		} else if !info.IsDir() && !info.Mode().IsRegular() {
			err = fmt.Errorf("%s is neither a file, a folder nor a link", file)
		}
		if err != nil {
			return err
		}
		header, err := tar.FileInfoHeader(info, link)
		if err != nil {
			return err
		}
		header.Name = path.Join(name, filepath.ToSlash(strings.TrimPrefix(file, source)))
		header.Uid, header.Gid, header.Uname, header.Gname = 0, 0, "", ""
		if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
			return err
		}
		f, err := os.Open(file)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.Copy(archive, f)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

func copyOut(cmd *cobra.Command, c *client.Client, vm, source, destination string) error {
	name := path.Base(source)
	if info, err := os.Stat(destination); err == nil && info.IsDir() || strings.HasSuffix(destination, "/") {
		destination = filepath.Join(destination, name)
	}
	if _, err := os.Lstat(destination); err == nil {
		return fmt.Errorf("%s exists, and a guest's files overwrite nothing; remove it, or choose another name", destination)
	}
	archive, err := c.CopyOut(cmd.Context(), vm, source)
	if err != nil {
		return err
	}
	defer archive.Close()

	// It arrives beside its place, so that a broken copy leaves nothing that looks whole.
	if err := os.MkdirAll(filepath.Dir(destination), 0o755); err != nil {
		return err
	}
	arrived, err := os.MkdirTemp(filepath.Dir(destination), ".engage-cp-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(arrived)
	if err := unpack(archive, arrived); err != nil {
		return err
	}
	left, err := client.LeftOut(archive)
	if err != nil {
		return err
	}
	reportOmissions(cmd, left)
	switch entries, _ := os.ReadDir(arrived); {
	case len(entries) == 0 && len(left) > 0:
		return errors.New("nothing was copied")
	case len(entries) == 1 && entries[0].Name() == name && !entries[0].IsDir():
		return os.Rename(filepath.Join(arrived, name), destination)
	}
	if err := os.Chmod(arrived, 0o755); err != nil {
		return err
	}
	if err := os.Rename(arrived, destination); err != nil {
		return err
	}
	if slices.ContainsFunc(left, func(o engagement.Omission) bool { return !o.Special }) {
		return fmt.Errorf("%s lacks the files that were left out", destination)
	}
	return nil
}

// unpack writes an archive's plain files and folders below dir, and nowhere else.
func unpack(r io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case header.Typeflag == tar.TypeDir:
			err = root.MkdirAll(path.Clean(header.Name), 0o755)
		case header.Typeflag == tar.TypeReg:
			err = writeBelow(root, header.Name, 0o644|fs.FileMode(header.Mode)&0o111, archive)
		default:
			err = fmt.Errorf("%s is neither a file nor a folder", header.Name)
		}
		if err != nil {
			return err
		}
	}
}

// writeBelow writes a file whose name a guest chose. Nothing leads out of a root.
func writeBelow(root *os.Root, name string, mode fs.FileMode, contents io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, contents)
	return errors.Join(err, f.Close())
}
