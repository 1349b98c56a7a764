package wire

import "errors"

// Version changes whenever an older peer would misread a message.
const Version = 1

// Level rises when a request gains what an older agent would pass over. A snapshot
// keeps the agent that it was made with, and those of 0.1.0 state none. Level 1 has
// users, main commands, read, fill, stat, ExactRecord and requests of up to MaxRequest.
const Level = 1

// The link between a guest and its namespace, which is the same for every VM:
// a restored guest keeps the addresses that it was saved with.
const (
	Tap      = "tap0"
	HostMAC  = "02:65:6e:67:00:01"
	GuestMAC = "02:65:6e:67:00:02"
	Host4    = "240.0.0.1"
	Guest4   = "240.0.0.2"
	Prefix4  = "/30"
	Host6    = "fd65:6e67:6167::1"
	Guest6   = "fd65:6e67:6167::2"
	Prefix6  = "/64"
	// Agent is where the agent listens.
	Agent = Guest4 + ":1024"
)

// Folders that every guest has.
const (
	OutDir     = "/engage/out"
	SecretsDir = "/run/secrets"
)

// MaxRunning bounds the commands that run in one guest at a time.
const MaxRunning = 256

// MaxEntries bounds the files and folders of one archive, taken or not.
const MaxEntries = 100_000

// ErrProtocol marks bytes that no honest peer sends.
var ErrProtocol = errors.New("the agent protocol was broken")

// ErrNotFile marks a folder, a pipe or a device where a file was asked for.
var ErrNotFile = errors.New("not a plain file")

// An Op names a request.
type Op string

// The requests, and the fields that each reads.
const (
	OpWake    Op = "wake"    // Time, Seed, Fork: set the clock, reseed, undo a freeze
	OpFreeze  Op = "freeze"  // stop every process but the agent; answers Running
	OpList    Op = "list"    // answers Running
	OpStart   Op = "start"   // ID, Command
	OpAttach  Op = "attach"  // ID, Stdout, Stderr; answers Exit
	OpStdin   Op = "stdin"   // ID, Close
	OpResize  Op = "resize"  // ID, Rows, Cols
	OpSignal  Op = "signal"  // ID, Signal
	OpRelease Op = "release" // ID
	OpWrite   Op = "write"   // Path, Mode
	OpRead    Op = "read"    // Path, User
	OpStat    Op = "stat"    // Path; answers File
	OpFill    Op = "fill"    // Path, User: write in place
	OpUntar   Op = "untar"   // Path, Label
	OpTar     Op = "tar"     // Path, Files, Bytes; with ID, only the files that changed since that command started
	OpDial    Op = "dial"    // Address
	OpPace    Op = "pace"    // Pace, Label
)

// A Request is what the host asks.
type Request struct {
	Version int `json:"version"`
	Op      Op  `json:"op"`

	Time int64  `json:"time,omitempty"` // nanoseconds since 1970
	Seed []byte `json:"seed,omitempty"`
	Fork bool   `json:"fork,omitempty"` // drop the connections and finished commands of the original

	ID      string   `json:"id,omitempty"`
	Command *Command `json:"command,omitempty"`
	Stdout  int64    `json:"stdout,omitempty"`
	Stderr  int64    `json:"stderr,omitempty"`
	Close   bool     `json:"close,omitempty"`
	Rows    uint16   `json:"rows,omitempty"`
	Cols    uint16   `json:"cols,omitempty"`
	Signal  int      `json:"signal,omitempty"`

	Path    string `json:"path,omitempty"`
	User    string `json:"user,omitempty"`
	Mode    uint32 `json:"mode,omitempty"`
	Address string `json:"address,omitempty"`

	Pace

	// Label names what an untar or a pace gives, for a fork to say that it has that.
	Label string `json:"label,omitempty"`

	// Files and Bytes are what the host will take. They only save time, so an agent may ignore them.
	Files int   `json:"files,omitempty"`
	Bytes int64 `json:"bytes,omitempty"`
}

// SizeRecord is the PAX record that gives the size of a file which is sent without its contents.
const SizeRecord = "ENGAGE.size"

// ExactRecord is the PAX record of an entry that is unpacked with its owner and all of its mode.
const ExactRecord = "ENGAGE.exact"

// A Command is a program to run. Its arguments and environment are bytes, since
// a JSON string would mangle those that are not UTF-8.
type Command struct {
	Argv        [][]byte `json:"argv"`
	Env         [][]byte `json:"env,omitempty"`
	Dir         string   `json:"dir,omitempty"`
	User        string   `json:"user,omitempty"`
	Main        bool     `json:"main,omitempty"` // its end kills every other command
	Stdin       bool     `json:"stdin,omitempty"`
	TTY         bool     `json:"tty,omitempty"`
	Rows        uint16   `json:"rows,omitempty"`
	Cols        uint16   `json:"cols,omitempty"`
	OutputLimit int64    `json:"output_limit"`
}

// A Reply is what the guest answers.
type Reply struct {
	Version int    `json:"version"`
	Level   int    `json:"level,omitempty"`
	Error   string `json:"error,omitempty"`
	// Missing says that the error is about a command or file that is not there.
	Missing bool `json:"missing,omitempty"`
	// Denied says that it is about a file's permissions, and NotFile that it is ErrNotFile.
	Denied  bool     `json:"denied,omitempty"`
	NotFile bool     `json:"not_file,omitempty"`
	Running []string `json:"running,omitempty"`
	Exit    *Exit    `json:"exit,omitempty"`
	File    *File    `json:"file,omitempty"`
	// A fork that wakes gives the labels of the last untar and pace that had one, if they still hold.
	FilesLabel string `json:"files_label,omitempty"`
	PaceLabel  string `json:"pace_label,omitempty"`
}

// A File describes what a path leads to.
type File struct {
	Size     int64  `json:"size"`
	Mode     uint32 `json:"mode"`     // an fs.FileMode
	Modified int64  `json:"modified"` // seconds since 1970
}

// An Exit is how a command ended.
type Exit struct {
	Code   int    `json:"code"`
	Signal int    `json:"signal,omitempty"`
	Cut    bool   `json:"cut,omitempty"`
	Limit  string `json:"limit,omitempty"`
}

// The limits that can end a command.
const (
	LimitMemory    = "memory"
	LimitProcesses = "processes"
	LimitDisk      = "disk"
	LimitOutput    = "output"
)
