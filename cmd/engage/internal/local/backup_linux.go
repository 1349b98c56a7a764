package local

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"syscall"
)

// A backup is a zip archive, whose checksums cover all of it:
//
//	format      "engage-backup 1"
//	database    pg_dump's custom format
//	keys/NAME   each file of the server's folder
const backupFormat = "engage-backup 1\n"

// Backup writes the database and the server's keys.
func (s Stack) Backup(ctx context.Context, w io.Writer) error {
	if _, err := os.Stat(s.path("postgres", "data")); err != nil {
		return fmt.Errorf("there is no database in %s", s.Home)
	}
	ss, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer ss.lock.Close()
	if !ss.Postgres.alive() {
		if err := ss.startPostgres(ctx); err != nil {
			return err
		}
	}

	archive := zip.NewWriter(w)
	format, err := archive.Create("format")
	if err == nil {
		_, err = io.WriteString(format, backupFormat)
	}
	database, createErr := archive.CreateHeader(&zip.FileHeader{Name: "database", Method: zip.Store}) // it is compressed already
	if err = cmp.Or(err, createErr); err != nil {
		return err
	}
	if err := s.postgresTool(ctx, nil, database, "pg_dump", "--format=custom"); err != nil {
		return err
	}
	// The folder is the server's, so a link in it must not lead root elsewhere.
	keys, err := os.OpenRoot(s.path("server"))
	if err != nil {
		return err
	}
	defer keys.Close()
	entries, err := fs.ReadDir(keys.FS(), ".")
	for _, entry := range entries {
		if err == nil && entry.Type().IsRegular() {
			err = addKey(archive, keys, entry.Name())
		}
	}
	return errors.Join(err, archive.Close())
}

func addKey(archive *zip.Writer, keys *os.Root, name string) error {
	data, err := keys.ReadFile(name)
	if err != nil {
		return err
	}
	w, err := archive.Create("keys/" + name)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// Restore makes the stack's database and keys from a backup. It replaces
// nothing, and after an error leaves no database.
func (s Stack) Restore(ctx context.Context, f *os.File) (err error) {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(f, info.Size())
	if err != nil {
		return fmt.Errorf("%s is not a whole backup: %w", f.Name(), err)
	}
	if format, _ := fs.ReadFile(archive, "format"); string(format) != backupFormat {
		return fmt.Errorf("%s is not a backup in a format that this engage reads", f.Name())
	}
	ss, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer ss.lock.Close()
	if _, err := os.Stat(s.path("postgres", "data")); err == nil {
		return fmt.Errorf("%s has a database, which a restore never replaces; choose an empty ENGAGE_HOME", s.Home)
	}
	if err := s.Check(); err != nil {
		return err
	}

	defer func() {
		if err != nil {
			err = errors.Join(err, ss.Postgres.end(context.WithoutCancel(ctx), syscall.SIGINT), os.RemoveAll(s.path("postgres")))
		}
	}()
	if err := ss.startPostgres(ctx); err != nil {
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
		return fmt.Errorf("%s is damaged: %w", f.Name(), err)
	}
	return s.restoreKeys(archive)
}

func (s Stack) restoreKeys(archive *zip.Reader) error {
	names, err := fs.Glob(archive, "keys/*")
	if err = cmp.Or(err, ownDir(s.path("server"), 0o700, serverID, serverID)); err != nil {
		return err
	}
	for _, name := range names {
		data, err := fs.ReadFile(archive, name)
		if err != nil {
			return err
		}
		file := s.path("server", path.Base(name))
		if err := cmp.Or(writeFile(file, data), os.Lchown(file, serverID, serverID)); err != nil {
			return err
		}
	}
	return nil
}

// postgresTool runs one of Postgres' clients on the stack's database.
func (s Stack) postgresTool(ctx context.Context, in io.Reader, out io.Writer, name string, args ...string) error {
	programs, programErr := s.postgresPrograms()
	password, err := os.ReadFile(s.path("postgres", "password"))
	if err = cmp.Or(programErr, err); err != nil {
		return err
	}
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(programs, name), args...)
	cmd.Env = []string{"PGHOST=" + s.socketDir(), "PGUSER=engage", "PGDATABASE=postgres", "PGPASSWORD=" + string(password)}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &complaint
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, bytes.TrimSpace(complaint.Bytes()))
	}
	return nil
}
