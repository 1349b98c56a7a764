package local

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"filippo.io/age"

	"engage/internal/disk"
)

// Restore makes the stack's database and keys from a backup, and starts the
// server, which pauses every open engagement. It replaces nothing. One that
// fails leaves no database, and one that is killed leaves none that a command
// will use. identities is called only for a backup that is encrypted.
func (s Stack) Restore(ctx context.Context, f *os.File, identities func() ([]age.Identity, error)) error {
	archive, err := openBackup(f, identities)
	if err != nil {
		return err
	}
	ss, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer ss.lock.Close()
	if ss.Restoring {
		if err := ss.discardRestore(ctx); err != nil {
			return fmt.Errorf("cannot clear away an interrupted restore: %w", err)
		}
	}
	for _, part := range []string{s.path("postgres", "data"), s.path("server")} {
		if _, err := os.Stat(part); err == nil {
			return fmt.Errorf("%s exists, which a restore never replaces; choose an empty ENGAGE_HOME", part)
		}
	}
	if err := errors.Join(ss.checkPlace(), s.Check()); err != nil {
		return err
	}

	ss.Restoring = true
	if err := ss.save(); err != nil {
		return err
	}
	if err := ss.restore(ctx, archive); err != nil {
		return errors.Join(fmt.Errorf("%s was not restored: %w", f.Name(), err), ss.discardRestore(context.WithoutCancel(ctx)))
	}
	ss.Restoring = false
	return ss.save()
}

func openBackup(f *os.File, identities func() ([]age.Identity, error)) (*zip.Reader, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	contents, size := io.ReaderAt(f), info.Size()
	if _, err := age.ExtractHeader(io.NewSectionReader(f, 0, size)); err == nil {
		keys, err := identities()
		if err != nil {
			return nil, err
		}
		contents, size, err = age.DecryptReaderAt(f, size, keys...)
		if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
			return nil, fmt.Errorf("%s was encrypted for another key; name that key's file with --key", f.Name())
		} else if err != nil {
			return nil, fmt.Errorf("%s is not a whole backup: %w", f.Name(), err)
		}
	}
	archive, err := zip.NewReader(contents, size)
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole backup: %w", f.Name(), err)
	}
	format, err := fs.ReadFile(archive, "format")
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole backup: %w", f.Name(), err)
	}
	if string(format) != clearFormat && string(format) != backupFormat {
		return nil, fmt.Errorf("%s has the format %.40q, which this engage does not read; upgrade it", f.Name(), format)
	}
	return archive, nil
}

func (s *session) restore(ctx context.Context, archive *zip.Reader) error {
	if err := s.startPostgres(ctx); err != nil {
		return err
	}
	database, err := archive.Open("database")
	if err != nil {
		return err
	}
	if err := s.postgresTool(ctx, database, nil, "pg_restore", "--single-transaction", "--no-owner", "--dbname=postgres"); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, database); err != nil { // the checksum comes at the end
		return fmt.Errorf("it is damaged: %w", err)
	}
	if err := s.restoreKeys(archive); err != nil {
		return err
	}
	return s.startServer(ctx)
}

func (s Stack) restoreKeys(archive *zip.Reader) error {
	if err := ownDir(s.path("server"), 0o700, serverID, serverID); err != nil {
		return err
	}
	names, _ := fs.Glob(archive, "keys/*") // the pattern is well formed
	for _, name := range names {
		data, err := fs.ReadFile(archive, name)
		if err != nil {
			return fmt.Errorf("it is damaged: %w", err)
		}
		file := s.path("server", path.Base(name))
		if err := disk.Replace(file, 0o600, disk.Bytes(data)); err != nil {
			return err
		}
		if err := os.Lchown(file, serverID, serverID); err != nil {
			return err
		}
	}
	return nil
}

// discardRestore removes all that an unfinished restore has made.
func (s *session) discardRestore(ctx context.Context) error {
	if err := errors.Join(s.Server.end(ctx, syscall.SIGKILL), s.Postgres.end(ctx, syscall.SIGQUIT)); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(s.path("postgres")), os.RemoveAll(s.path("server"))); err != nil {
		return err
	}
	s.Server, s.Postgres, s.Restoring = process{}, process{}, false
	return s.save()
}

func (s Stack) halfRestored() error {
	return fmt.Errorf("a restore into %s was interrupted, so it has no database; run `engage restore` again, or `engage down` to give it up", s.Home)
}
