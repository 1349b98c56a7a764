package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strconv"
	"time"
)

const (
	maxFileSize  = 2 << 30
	fetchTimeout = 30 * time.Minute
)

// pin returns the hash that the file must have.
func (f File) pin() (string, error) {
	if f.Path == "" {
		return f.SHA256, nil
	}
	info, err := os.Stat(f.Path)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a plain file; pack a folder with tar, and unpack it under setup", f.Path)
	case info.Size() > maxFileSize:
		return "", f.tooLarge()
	}
	got, err := hashFile(f.Path)
	if err == nil && f.SHA256 != "" {
		err = f.match(got)
	}
	return got.SHA256, err
}

// source names the file in messages. A URL's query often holds a token.
func (f File) source() string {
	if u, err := url.Parse(f.URL); err == nil && f.URL != "" {
		return u.Scheme + "://" + u.Host + u.Path
	}
	return f.Path
}

func (f File) tooLarge() error {
	return fmt.Errorf("%s is larger than the limit of %d GiB", f.source(), maxFileSize>>30)
}

func (f File) match(got blob) error {
	if got.SHA256 != f.SHA256 {
		return fmt.Errorf("%s has SHA-256 %s, but the recipe pins %s; find out why before changing the pin", f.source(), got.SHA256, f.SHA256)
	}
	return nil
}

func (f File) open(ctx context.Context) (io.ReadCloser, error) {
	if f.Path != "" {
		return os.Open(f.Path)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, f.URL, nil)
	if err != nil {
		return nil, err
	}
	// Left to itself, the client would unpack a .gz and change its hash.
	req.Header.Set("Accept-Encoding", "identity")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, fmt.Errorf("fetching %s: %w", f.source(), errors.Unwrap(err))
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("fetching %s: status %d", f.source(), resp.StatusCode), resp.Body.Close())
	}
	return resp.Body, nil
}

// fetch copies the file to dst and checks the copy against the pin.
func (f File) fetch(ctx context.Context, dst string) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	in, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(dst)
	if err != nil {
		return err
	}
	size, err := io.Copy(out, io.LimitReader(in, maxFileSize+1))
	if err := errors.Join(err, out.Close()); err != nil {
		return fmt.Errorf("fetching %s: %w", f.source(), err)
	}
	if size > maxFileSize {
		return f.tooLarge()
	}
	got, err := hashFile(dst)
	if err != nil {
		return err
	}
	return f.match(got)
}

func (b *build) fetched(i int) string { return b.store.work("file-" + strconv.Itoa(i)) }

func (b *build) fetchFiles(ctx context.Context) error {
	for i, f := range b.recipe.Files {
		b.say("fetching %s", f.source())
		if err := f.fetch(ctx, b.fetched(i)); err != nil {
			return err
		}
	}
	return nil
}

func (b *build) placeFiles(tree string) error {
	// The tree is full of absolute links, which here would lead to the host.
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	for i, f := range b.recipe.Files {
		if err := f.place(root, b.fetched(i)); err != nil {
			return fmt.Errorf("cannot put a file at %s: %w", f.To, err)
		}
	}
	return nil
}

func (f File) place(root *os.Root, from string) error {
	name := f.To[1:]
	for i, c := range name {
		if c != '/' {
			continue
		}
		if _, err := root.Stat(name[:i]); errors.Is(err, fs.ErrNotExist) {
			if err := errors.Join(root.Mkdir(name[:i], 0o755), root.Chmod(name[:i], 0o755)); err != nil {
				return err
			}
		}
	}
	if info, err := root.Stat(name); err == nil && info.IsDir() {
		return fmt.Errorf("it is a folder; name the file, as in %s", path.Join(f.To, path.Base(f.source())))
	}
	mode := fs.FileMode(0o644)
	if f.Executable {
		mode = 0o755
	}
	const staged = ".engage-file"
	if err := errors.Join(os.Chmod(from, mode), os.Rename(from, path.Join(root.Name(), staged))); err != nil {
		return err
	}
	return root.Rename(staged, name)
}
