package engagement

import "time"

// A Machine describes the VM that a caller wants. The zero value is the
// scope's toolkit at the default size, under the whole scope.
type Machine struct {
	Toolkit   string   `json:"toolkit,omitempty" maxLength:"64"`
	Snapshot  string   `json:"snapshot,omitempty" maxLength:"64" doc:"Fork this snapshot, whose toolkit and size then hold."`
	MemoryMiB int      `json:"memory_mib,omitempty" minimum:"192" maximum:"65536" doc:"512 by default."`
	CPUs      int      `json:"cpus,omitempty" minimum:"1" maximum:"32" doc:"1 by default."`
	DiskMiB   int      `json:"disk_mib,omitempty" minimum:"64" maximum:"262144" doc:"The scratch disk, which takes every write; 2048 by default."`
	Scope     string   `json:"scope,omitempty" maxLength:"65536" doc:"A scope file. The VM gets only what both it and the engagement's scope allow. A fork has its parent's, or one within that."`
	Targets   []string `json:"targets,omitempty" maxItems:"1000" doc:"The short form of scope: addresses, ranges and names, with a port if need be, as in 203.0.113.7:443."`
	Record    bool     `json:"record,omitempty" doc:"Record its exchanges with targets behind the proxy, for its snapshots."`
	Replay    bool     `json:"replay,omitempty" doc:"Answer its requests from the snapshot's recording, with the network shut."`
	ReadTLS   bool     `json:"read_tls,omitempty" doc:"End its TLS connections to targets, so that the requests in them are recorded and get the scope's header. Its tools then see engage's certificate and ciphers, and not the target's."`
}

// A VMRequest asks for VMs that stay until they are removed or their time is up.
type VMRequest struct {
	Machine
	Name       string            `json:"name,omitempty" maxLength:"40" doc:"It stands for the VM's ID while the VM lives. Several VMs get -1, -2 and so on after it."`
	Secrets    []string          `json:"secrets,omitempty" maxItems:"100" doc:"The keys of secrets to put in /run/secrets."`
	Count      int               `json:"count,omitempty" minimum:"0" maximum:"100" doc:"How many; 1 by default."`
	TTLSeconds float64           `json:"ttl_seconds,omitempty" minimum:"0" doc:"By default, and at most, the scope's vm_ttl."`
	Labels     map[string]string `json:"labels,omitempty"`
	Reason     string            `json:"reason,omitempty" maxLength:"2000"`
	Shared     bool              `json:"shared,omitempty" doc:"Let the engagement's agents use it and fork its snapshots. An agent's own VM is always shared."`
}

// A VMState is where a VM stands.
type VMState string

// VMEnded and VMLost are final.
const (
	VMQueued   VMState = "queued"
	VMStarting VMState = "starting"
	VMRunning  VMState = "running"
	VMEnded    VMState = "ended"
	VMLost     VMState = "lost" // its worker never said how it ended
)

// Final reports whether the VM is gone.
func (s VMState) Final() bool { return s == VMEnded || s == VMLost }

// A VM is a guest with a network of its own.
type VM struct {
	ID         string `json:"id"`
	Name       string `json:"name,omitempty"`
	Engagement string `json:"engagement" doc:"The engagement's name."`
	Machine
	Secrets []string          `json:"secrets,omitempty" doc:"The keys of the secrets that it was made with."`
	Kept    bool              `json:"kept" doc:"False for a VM that ends with its one run."`
	Labels  map[string]string `json:"labels,omitempty"`
	Actor   string            `json:"actor"`
	Reason  string            `json:"reason,omitempty"`
	Shared  bool              `json:"shared" doc:"Agents may use it, and fork its snapshots."`

	State       VMState    `json:"state" enum:"queued,starting,running,ended,lost"`
	StateReason string     `json:"state_reason,omitempty"`
	Created     time.Time  `json:"created"`
	Started     *time.Time `json:"started,omitempty"`
	Expires     *time.Time `json:"expires,omitempty"`
	Ended       *time.Time `json:"ended,omitempty"`
	Worker      string     `json:"worker,omitempty"`
	Platform    *Platform  `json:"platform,omitempty"`

	Counters Counters `json:"counters" doc:"Packets as the kernel counted them."`
	Recorded Counters `json:"recorded" doc:"Packets in the stored flows."`
	Sealed   bool     `json:"sealed" doc:"The counters are final."`
}

// An Isolation says what stands between a guest and its worker.
type Isolation string

// An emulated guest has a kernel of its own, but no hardware boundary.
const (
	Hardware Isolation = "hardware"
	Emulated Isolation = "emulated"
)

// A Platform is what a VM ran on.
type Platform struct {
	Backend       string    `json:"backend"`
	Version       string    `json:"version"`
	Isolation     Isolation `json:"isolation" enum:"hardware,emulated"`
	Toolkit       string    `json:"toolkit,omitempty"`
	ToolkitDigest string    `json:"toolkit_digest,omitempty"`
}

// A VMFilter narrows a listing of VMs.
type VMFilter struct {
	Paging
	All    bool     `query:"all" doc:"Also VMs that have ended, and those of single runs."`
	Text   string   `query:"text" maxLength:"200" doc:"A part of the ID, name, toolkit, actor, state or worker, in any case."`
	Labels []string `query:"label,explode" doc:"KEY=VALUE; all must match."`
}

// An Extension gives a VM a new time to live, counted from now.
type Extension struct {
	TTLSeconds float64 `json:"ttl_seconds" exclusiveMinimum:"0"`
	Shorten    bool    `json:"shorten,omitempty" doc:"Without it, an end that is sooner than the present one is refused."`
}

// A Copy names what is copied to or from a guest.
type Copy struct {
	// Path is absolute, or relative to /engage.
	Path string
	// File asks for the bytes of one file, opened with the rights of User, who is as in
	// a Command. Otherwise root packs or unpacks a tar archive.
	File bool
	User string
}

// ExactRecord is a PAX record. An entry that has it is unpacked in a guest with its
// owner, its group and all of its mode. Others belong to root.
const ExactRecord = "ENGAGE.exact"

// A FileKind says what a path leads to.
type FileKind string

// The kinds of file.
const (
	FileKindPlain  FileKind = "file"
	FileKindFolder FileKind = "folder"
	FileKindOther  FileKind = "other"
)

// A FileInfo is a guest's word on one of its files, with links followed.
type FileInfo struct {
	Kind     FileKind  `json:"kind" enum:"file,folder,other"`
	Size     int64     `json:"size"`
	Mode     uint32    `json:"mode" doc:"The nine bits of its permissions."`
	Modified time.Time `json:"modified"`
}

// A SnapshotRequest asks for a snapshot of a running VM.
type SnapshotRequest struct {
	Note string `json:"note,omitempty" maxLength:"2000"`
	// WithRunning must be set if a command is still running, because that
	// command then goes on in every branch.
	WithRunning bool `json:"with_running,omitempty" doc:"Let commands that are still running go on in every branch, each as a run of its own."`
	WithSecrets bool `json:"with_secrets,omitempty" doc:"Save it though it has held a file secret, which every fork then has. The snapshot is encrypted."`
}

// A SnapshotState is where a snapshot stands.
type SnapshotState string

// A destroyed snapshot stays in the tree, and can no longer be forked.
const (
	SnapshotPending   SnapshotState = "pending"
	SnapshotReady     SnapshotState = "ready"
	SnapshotDestroyed SnapshotState = "destroyed"
)

// A Snapshot is a VM's memory, processes and disk at one moment.
type Snapshot struct {
	ID         string        `json:"id"`
	Engagement string        `json:"engagement" doc:"The engagement's name."`
	VM         string        `json:"vm"`
	State      SnapshotState `json:"state" enum:"pending,ready,destroyed"`
	Actor      string        `json:"actor"`
	Note       string        `json:"note,omitempty"`
	Created    time.Time     `json:"created"`
	Worker     string        `json:"worker"`
	Bytes      int64         `json:"bytes"`
	Running    []string      `json:"running,omitempty" doc:"The runs that go on in every branch."`
	HeldSecret bool          `json:"held_secret,omitempty" doc:"Its VM had held a file secret, so it is encrypted."`
	Recorded   bool          `json:"recorded,omitempty" doc:"It has a recording, which its forks can replay."`

	Stored        bool   `json:"stored,omitempty" doc:"It has a copy in the store, and so outlives its worker."`
	StoredBytes   int64  `json:"stored_bytes,omitempty" doc:"The size of that copy, without the template and the toolkit, which copies share."`
	StoreProblem  string `json:"store_problem,omitempty" doc:"Why the last try to store it failed. Its worker keeps trying."`
	Compatibility string `json:"compatibility,omitempty" doc:"The VMM and CPU that a worker needs to fork it. Known once storing has begun."`
}
