package results

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"io"
	"os"

	"engage/engagement/internal/mask"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/txn"
)

// An original holds an import as it came, until it is parsed. What is stored is
// redacted, and may no longer parse. The file has no name, and its key is only here.
type original struct {
	io.Writer
	file *os.File
	key  cipher.Block
}

func newOriginal() (*original, error) {
	fresh := secrets.NewKey()
	key, err := aes.NewCipher(fresh[:])
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "engage-import-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	o := &original{file: file, key: key}
	o.Writer = cipher.StreamWriter{S: o.stream(), W: file}
	return o, nil
}

// stream needs no nonce, since the key serves one file.
func (o *original) stream() cipher.Stream { return cipher.NewCTR(o.key, make([]byte, aes.BlockSize)) }

// open reads what was written.
func (o *original) open() io.Reader {
	return cipher.StreamReader{S: o.stream(), R: io.NewSectionReader(o.file, 0, 1<<62)}
}

func (r *reading) open(ctx context.Context, tx *txn.Tx) io.Reader {
	if r.original != nil {
		return r.original.open()
	}
	return openSource(ctx, tx.Queries, r.source, &r.trouble)
}

// conceal redacts what was parsed from the original, or with its words put back.
func (r *reading) conceal(pointer any) {
	r.cover.redact(pointer)
	if r.original != nil {
		mask.Texts(r.secrets.Words, pointer)
	}
}
