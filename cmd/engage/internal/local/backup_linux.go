package local

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"filippo.io/age"
)

// A backup is a zip archive inside an age file (https://age-encryption.org/v1):
//
//	format      "engage-backup 2"
//	database    pg_dump's custom format
//	keys/NAME   each file of the server's folder
//
// Version 1 is the same archive in the clear.
const (
	backupFormat = "engage-backup 2\n"
	clearFormat  = "engage-backup 1\n"
)

// Backup writes the database and the server's keys, for the recipients alone to read.
func (s Stack) Backup(ctx context.Context, w io.Writer, recipients ...age.Recipient) error {
	if _, err := os.Stat(s.path("postgres", "data")); err != nil {
		return fmt.Errorf("there is no database in %s", s.Home)
	}
	ss, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer ss.lock.Close()
	if ss.Restoring {
		return s.halfRestored()
	}
	if !ss.Postgres.alive() {
		if err := ss.startPostgres(ctx); err != nil {
			return err
		}
	}
	sealed, err := age.Encrypt(w, recipients...)
	if err != nil {
		return fmt.Errorf("cannot encrypt the backup: %w", err)
	}
	if err := s.writeArchive(ctx, sealed); err != nil {
		return err
	}
	return sealed.Close()
}

func (s Stack) writeArchive(ctx context.Context, w io.Writer) error {
	archive := zip.NewWriter(w)
	format, err := archive.Create("format")
	if err != nil {
		return err
	}
	if _, err := io.WriteString(format, backupFormat); err != nil {
		return err
	}
	database, err := archive.CreateHeader(&zip.FileHeader{Name: "database", Method: zip.Store}) // it is compressed already
	if err != nil {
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

// postgresTool runs one of Postgres' clients on the stack's database.
func (s Stack) postgresTool(ctx context.Context, in io.Reader, out io.Writer, name string, args ...string) error {
	programs, err := s.postgresPrograms()
	if err != nil {
		return err
	}
	password, err := os.ReadFile(s.path("postgres", "password"))
	if err != nil {
		return fmt.Errorf("reading the password for %s: %w", name, err)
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
