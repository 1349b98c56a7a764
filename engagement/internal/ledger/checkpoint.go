package ledger

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const originPrefix = "engage/v1/"

// A Checkpoint says what a log held at one moment.
type Checkpoint struct {
	// Log is the engagement's ID.
	Log  string
	Size int64
	Root tlog.Hash
	At   time.Time
}

func (c Checkpoint) text() string {
	return fmt.Sprintf("%s%s\n%d\n%s\n%s\n", originPrefix, c.Log, c.Size, c.Root, c.At.UTC().Format(time.RFC3339))
}

// ErrOtherSigner is for a checkpoint that none of the given keys has signed.
var ErrOtherSigner = errors.New("it is signed by another key")

// OpenCheckpoint reads a checkpoint that one of the keys has signed.
func OpenCheckpoint(signed []byte, keys ...note.Verifier) (c Checkpoint, err error) {
	n, err := note.Open(signed, note.VerifierList(keys...))
	if _, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		return c, ErrOtherSigner
	} else if _, ok := errors.AsType[*note.InvalidSignatureError](err); ok {
		return c, errors.New("its signature does not match its text")
	} else if err != nil {
		return c, errors.New("it is not a whole checkpoint, as `engage evidence checkpoint` prints one; mail changes its lines and its dash, so send it as an attachment")
	}
	if lines := strings.Split(n.Text, "\n"); len(lines) == 5 {
		// What does not parse does not print the same again.
		c.Log = strings.TrimPrefix(lines[0], originPrefix)
		c.Size, _ = strconv.ParseInt(lines[1], 10, 64)
		c.Root, _ = tlog.ParseHash(lines[2])
		c.At, _ = time.Parse(time.RFC3339, lines[3])
	}
	if c.Size < 1 || c.text() != n.Text {
		return c, errors.New("it is signed, but is no checkpoint of version 1; a newer engage may read it")
	}
	return c, nil
}

// A Signer signs checkpoints.
type Signer struct {
	signer note.Signer
	public string
}

// NewKey returns a new private key.
func NewKey() (string, error) {
	private, _, err := note.GenerateKey(rand.Reader, "engage")
	return private, err
}

// NewSigner takes a key that NewKey made.
func NewSigner(private string) (*Signer, error) {
	signer, err := note.NewSigner(private)
	if err != nil {
		return nil, errors.New("it is not a private key that engage made")
	}
	// PRIVATE+KEY+name+hash+base64(algorithm, seed), which NewSigner has checked.
	seed, err := base64.StdEncoding.DecodeString(strings.SplitN(private, "+", 5)[4])
	if err != nil {
		return nil, err
	}
	public, err := note.NewEd25519VerifierKey(signer.Name(), ed25519.NewKeyFromSeed(seed[1:]).Public().(ed25519.PublicKey))
	return &Signer{signer, public}, err
}

// Public returns the key that checks the signer's checkpoints.
func (s *Signer) Public() string { return s.public }

// Sign returns a checkpoint as a signed note.
func (s *Signer) Sign(c Checkpoint) (string, error) {
	signed, err := note.Sign(&note.Note{Text: c.text()}, s.signer)
	return string(signed), err
}

// Fingerprint names a public key. The hash that the key itself carries has only
// 32 bits, which a forger could match.
func Fingerprint(public string) string {
	sum := sha256.Sum256([]byte(public))
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}
