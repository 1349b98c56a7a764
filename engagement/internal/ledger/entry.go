// Package ledger is what the server and the offline check must agree on: the
// lines that are hashed, the tree over them, its checkpoints, and the judge of
// traffic. Package evidence specifies the format.
package ledger

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"time"

	"golang.org/x/mod/sumdb/tlog"
)

// The kinds of entry that the offline check reads.
const (
	KindStarted   = "engagement.started"
	KindPaused    = "engagement.paused"
	KindStopped   = "engagement.stopped"
	KindClosed    = "engagement.closed"
	KindResumed   = "engagement.resumed"
	KindPurged    = "engagement.purged"
	KindRevision  = "revision.made"
	KindApplied   = "revision.applied"
	KindVMQueued  = "vm.queued"
	KindVMClaimed = "vm.claimed"
	KindVMEnded   = "vm.ended"
	KindVMLost    = "vm.lost"
	KindRunQueued = "run.queued"
	KindTraffic   = "traffic"
	KindGap       = "gap"
	KindViolation = "violation"
)

// An Entry is a leaf of a log. Its number is its place in the tree.
type Entry struct {
	At       time.Time       `json:"at"`
	Kind     string          `json:"kind"`
	Actor    string          `json:"actor"`
	ActorID  string          `json:"actor_id,omitempty"`
	Subject  string          `json:"subject,omitempty"`
	Data     json.RawMessage `json:"data,omitempty"`
	Attached []Attachment    `json:"attached,omitempty"`
	// Salt keeps the hash, which outlives a purge, from confirming a guess at the rest.
	Salt []byte `json:"salt"`
}

// An Attachment is data that an entry vouches for, and that follows it in a bundle.
type Attachment struct {
	Type string `json:"type"`
	// ID is the blob's, for a File.
	ID     string `json:"id,omitempty"`
	Name   string `json:"name,omitempty"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// The types of attachment.
const (
	Records = "records" // the lines of the entry's flows, queries and requests
	File    = "file"
	Stdout  = "stdout" // of the run that is the entry's subject
	Stderr  = "stderr"
)

// NewSalt returns the salt for one entry.
func NewSalt() []byte {
	salt := make([]byte, 24)
	rand.Read(salt)
	return salt
}

// Hash returns the entry's leaf hash.
func (e Entry) Hash() (tlog.Hash, error) {
	line, err := Line{Entry: &e}.Append(nil)
	return tlog.RecordHash(bytes.TrimSuffix(line, []byte("\n"))), err
}

// Stamp returns a time as Postgres keeps it, and as lines hold it.
func Stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }
