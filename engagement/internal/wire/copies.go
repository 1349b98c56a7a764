package wire

import "engage/engagement/internal/secrets"

// A snapshot's copy is made of parcels, which only servers put in the store and
// take out of it. So a worker needs no access to the store, and holds none of its keys.
const (
	// BeginCopy answers with the parcels that the store lacks.
	BeginCopy Method[CopyOffer, Copy] = "copy.begin"
	// PutPart adds the next part to a parcel. The same part may be sent again.
	PutPart Method[ParcelPart, None] = "copy.put"
	// FailCopy gives up the copy, and says why.
	FailCopy Method[CopyFailure, None] = "copy.fail"
	// FindCopy answers with the parcels of the snapshot that the VM with this ID forks.
	FindCopy Method[string, Copy] = "copy.find"
	// GetPart gives a part of one of those.
	GetPart Method[ParcelRef, []byte] = "copy.get"
)

// ParcelPartSize is the most that a part holds.
const ParcelPartSize = 512 << 10

// A ParcelKind says what is packed in a parcel.
type ParcelKind string

// The kinds of parcel, each of which needs those before it.
const (
	ImageParcel    ParcelKind = "image"    // as package images packs it
	TemplateParcel ParcelKind = "template" // as package vm packs it
	// SnapshotParcel is a version byte, 1; the length of the recording in eight bytes,
	// big-endian, or -1; the recording; and the snapshot as package vm packs it.
	SnapshotParcel ParcelKind = "snapshot"
)

// A CopyOffer describes a snapshot that the worker was told to store.
type CopyOffer struct {
	Snapshot      string `json:"snapshot"`
	Compatibility string `json:"compatibility"`
	Image         string `json:"image"`
	// Template is empty if the snapshot goes whole.
	Template string `json:"template,omitempty"`
}

// A Copy lists parcels, in the order in which they are needed.
type Copy struct {
	Parcels []Parcel `json:"parcels"`
	// Bytes is what the snapshot takes on a worker.
	Bytes int64 `json:"bytes"`
	// Key is the one with which a worker keeps a snapshot that held a secret.
	Key *secrets.Key `json:"key,omitempty"`
}

// A Parcel is one stream of bytes in the store.
type Parcel struct {
	ID   string     `json:"id"`
	Kind ParcelKind `json:"kind"`
	// Of is the image's digest, or the template's name.
	Of    string `json:"of"`
	Parts int    `json:"parts"`
}

// A ParcelPart is a part on its way to the store.
type ParcelPart struct {
	Parcel string `json:"parcel"`
	Part   int    `json:"part"`
	Data   []byte `json:"data"`
	Last   bool   `json:"last,omitempty"`
}

// A ParcelRef names a part, and the fork for which it is wanted.
type ParcelRef struct {
	VM     string `json:"vm"`
	Parcel string `json:"parcel"`
	Part   int    `json:"part"`
}

// A CopyFailure says why a snapshot was not stored.
type CopyFailure struct {
	Snapshot string `json:"snapshot"`
	Problem  string `json:"problem"`
}
