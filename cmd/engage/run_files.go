package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"engage/engagement"
)

const fileUsage = "put a file or a folder in the guest: `PATH` lands in /engage, or PATH:GUEST_PATH"

// The server's limits on all of a run's files.
const (
	maxRunBytes = 16 << 20
	maxRunFiles = 1000
)

// runFiles are the files of one run, as they are read.
type runFiles struct {
	files []engagement.File
	bytes int
}

// readRunFiles reads what each --file names.
func readRunFiles(specs []string) ([]engagement.File, error) {
	var r runFiles
	for _, spec := range specs {
		if err := r.add(spec); err != nil {
			return nil, fmt.Errorf("--file: %w", err)
		}
	}
	return r.files, nil
}

func (r *runFiles) add(spec string) error {
	local, guest := spec, ""
	if _, err := os.Stat(spec); err != nil { // a name that holds a colon is taken as it is
		if i := strings.LastIndexByte(spec, ':'); i > len(filepath.VolumeName(spec)) {
			local, guest = spec[:i], spec[i+1:]
		}
	}
	info, err := os.Stat(local)
	if err != nil {
		return err
	}
	if guest == "" || strings.HasSuffix(guest, "/") {
		whole, err := filepath.Abs(local) // so that . and .. have a name
		if err != nil {
			return err
		}
		guest += filepath.Base(whole)
	}
	if info.IsDir() {
		return r.addFolder(local, guest)
	}
	return r.addFile(local, guest)
}

// addFolder follows no link below the folder: what is given to a run goes into the evidence.
func (r *runFiles) addFolder(local, guest string) error {
	before := len(r.files)
	err := fs.WalkDir(os.DirFS(local), ".", func(name string, entry fs.DirEntry, err error) error {
		here := filepath.Join(local, filepath.FromSlash(name))
		switch {
		case err != nil:
			return fmt.Errorf("in %s: %w", local, err)
		case entry.IsDir():
			return nil
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s is a link or a special file; move it out of the folder, or name it in a --file of its own", here)
		}
		return r.addFile(here, path.Join(guest, name))
	})
	if err == nil && len(r.files) == before {
		return fmt.Errorf("%s holds no file", local)
	}
	return err
}

func (r *runFiles) addFile(local, guest string) error {
	f, err := os.Open(local)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(f, int64(maxRunBytes-r.bytes+1)))
	if r.bytes += len(data); r.bytes > maxRunBytes || len(r.files) == maxRunFiles {
		return fmt.Errorf("with %s, the files are more than %d or larger than %d MiB in all; copy them into a VM that stays, with `engage vm cp`", local, maxRunFiles, maxRunBytes>>20)
	}
	r.files = append(r.files, engagement.File{Path: guest, Data: data, Executable: info.Mode()&0o111 != 0})
	return err
}
