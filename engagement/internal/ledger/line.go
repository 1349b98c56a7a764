package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"net/netip"

	"engage/engagement"
)

const (
	// Version is that of the bundle's format.
	Version = 1
	// PieceSize is how much of a file each line but its last holds.
	PieceSize = 48 << 10
)

// A Line is one line of a bundle. Exactly one field is set.
type Line struct {
	Bundle *Header `json:"bundle,omitempty"`
	Entry  *Entry  `json:"entry,omitempty"`
	// Erased is the leaf hash of an entry that was purged.
	Erased []byte `json:"erased,omitempty"`

	Flow    *engagement.Flow    `json:"flow,omitempty"`
	Query   *engagement.Query   `json:"query,omitempty"`
	Request *engagement.Request `json:"request,omitempty"`

	// Piece is part of a file. Absent stands for the rest of one that the server lacks.
	Piece  []byte `json:"piece,omitempty"`
	Absent bool   `json:"absent,omitempty"`
}

// A Header is a bundle's first line.
type Header struct {
	Version    int    `json:"version"`
	Key        string `json:"key"`
	Checkpoint string `json:"checkpoint"`
}

// IsRecord reports whether the line is one that a traffic entry vouches for.
func (l Line) IsRecord() bool { return l.Flow != nil || l.Query != nil || l.Request != nil }

// normalize gives the line's entry or record the form in which it comes back
// from Postgres, so that it has one hash before and after, in any time zone.
func (l Line) normalize() {
	if e := l.Entry; e != nil {
		e.At = Stamp(e.At)
	}
	if f := l.Flow; f != nil {
		f.First, f.Last = Stamp(f.First), Stamp(f.Last)
		f.Address, f.GuestAddress, f.NATAddress = bare(f.Address), bare(f.GuestAddress), bare(f.NATAddress)
	}
	if r := l.Request; r != nil {
		r.ID, r.At, r.Address = 0, Stamp(r.At), bare(r.Address)
	}
	if q := l.Query; q != nil {
		q.At = Stamp(q.At)
		for _, list := range [][]netip.Addr{q.Answers, q.Withheld} {
			for i := range list {
				list[i] = bare(list[i])
			}
		}
	}
}

func bare(a netip.Addr) netip.Addr { return a.WithZone("") }

// Append appends the line in its normal form, with a newline.
func (l Line) Append(b []byte) ([]byte, error) {
	l.normalize()
	if l.Flow != nil {
		return appendFlow(b, l.Flow), nil
	}
	text, err := json.Marshal(l)
	return append(append(b, text...), '\n'), err
}

// A Digest counts and hashes what is written to it.
type Digest struct {
	hash hash.Hash
	size int64
}

// NewDigest returns the digest of nothing.
func NewDigest() *Digest { return &Digest{hash: sha256.New()} }

func (d *Digest) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return d.hash.Write(p)
}

// Size returns how much has been written.
func (d *Digest) Size() int64 { return d.size }

// SHA256 returns the hash so far, in hex.
func (d *Digest) SHA256() string { return hex.EncodeToString(d.hash.Sum(nil)) }

// Attach normalizes records, and returns the attachment that vouches for them.
func Attach(records []Line) (_ Attachment, err error) {
	var text []byte
	d := NewDigest()
	for _, l := range records {
		if text, err = l.Append(text[:0]); err != nil {
			return Attachment{}, err
		}
		_, _ = d.Write(text) // a hash takes all
	}
	return Attachment{Type: Records, Size: d.Size(), SHA256: d.SHA256()}, nil
}

// Traffic is the data of an entry of KindTraffic.
type Traffic struct {
	Batch   int64 `json:"batch"`
	Records int   `json:"records"`
	// Counters are the kernel's, if every packet that they count should be in a
	// batch up to this one. Final says that they are its last.
	Counters *engagement.Counters `json:"counters,omitempty"`
	Final    bool                 `json:"final,omitempty"`
}

// Violation is the data of an entry of KindViolation.
type Violation struct {
	Records int64               `json:"records"`
	First   []engagement.Breach `json:"first"`
}
