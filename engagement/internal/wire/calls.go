package wire

import (
	"net/netip"
	"time"

	"engage/engagement"
)

// What a server asks of a worker.
const (
	// Nudge asks for a beat now. It needs no answer.
	Nudge Method[None, None] = "nudge"
	// Working asks whether the worker still has the call with this ID in hand.
	Working      Method[string, bool]                = "working"
	FindRoutes   Method[RouteQuery, Routes]          = "routes"
	SendInput    Method[RunInput, None]              = "input"
	ExtendVM     Method[Extension, time.Time]        = "extend"
	TakeSnapshot Method[SnapshotOrder, SnapshotMade] = "snapshot"
	OpenTunnel   Method[TunnelOrder, string]         = "tunnel.open"
	WriteTunnel  Method[TunnelData, None]            = "tunnel.write"
	ReadTunnel   Method[string, TunnelData]          = "tunnel.read"
	CloseTunnel  Method[string, None]                = "tunnel.close"
)

// A RouteQuery asks how an uplink would send to some addresses. Nothing is sent.
type RouteQuery struct {
	Uplink string       `json:"uplink"`
	To     []netip.Addr `json:"to"`
}

// Routes answer a RouteQuery.
type Routes struct {
	Routes []engagement.Route `json:"routes"`
	// Warning is about the first address to which there is no way.
	Warning string `json:"warning,omitempty"`
}

// A RunInput is input for a running command.
type RunInput struct {
	Job
	engagement.Input
}

// An Extension sets a VM's time to live anew.
type Extension struct {
	VM  string        `json:"vm"`
	TTL time.Duration `json:"ttl"`
}

// A SnapshotOrder asks for a snapshot under an ID that the server has stored.
type SnapshotOrder struct {
	ID string `json:"id"`
	VM string `json:"vm"`
	engagement.SnapshotRequest
}

// SnapshotMade describes a finished snapshot.
type SnapshotMade struct {
	Bytes      int64    `json:"bytes"`
	Running    []string `json:"running,omitempty"`
	HeldSecret bool     `json:"held_secret,omitempty"`
}

// A TunnelKind says what a tunnel's bytes are.
type TunnelKind string

// The kinds of tunnel.
const (
	CopyIn    TunnelKind = "copy_in"    // a tar archive, unpacked in the folder Target
	CopyOut   TunnelKind = "copy_out"   // a tar archive of the path Target
	ReadFile  TunnelKind = "read_file"  // the contents of the file Target, read as User
	WriteFile TunnelKind = "write_file" // new contents for it, written as User
	Stat      TunnelKind = "stat"       // an engagement.FileInfo of Target, in JSON
	Dial      TunnelKind = "dial"       // a TCP connection from the guest to Target
)

// A TunnelOrder opens a byte stream to or from a guest. Each piece is a
// request, so neither end can outrun the other.
type TunnelOrder struct {
	VM     string     `json:"vm"`
	Kind   TunnelKind `json:"kind"`
	Target string     `json:"target"`
	User   string     `json:"user,omitempty"`
}

// TunnelData is a piece of a tunnel's stream. A read that has waited long
// enough returns neither data nor End.
type TunnelData struct {
	Tunnel string `json:"tunnel,omitempty"`
	Data   []byte `json:"data,omitempty"`
	End    bool   `json:"end,omitempty"`
}
