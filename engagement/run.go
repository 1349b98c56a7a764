package engagement

import (
	"regexp"
	"strings"
	"time"

	"engage/internal/prose"
	"engage/scope"
)

// A RunState is where a run stands. A run starts at most once: one that a
// worker has claimed is never queued again.
type RunState string

// The states from RunFinished on are final.
const (
	RunQueued    RunState = "queued"
	RunStarting  RunState = "starting" // claimed by a worker
	RunRunning   RunState = "running"
	RunFinished  RunState = "finished"  // the command ended by itself, with any status
	RunTimedOut  RunState = "timed_out" // ended by its timeout
	RunCancelled RunState = "cancelled" // ended by a caller, or by a stop
	RunCutShort  RunState = "cut_short" // the window closed, or its VM ended
	RunFailed    RunState = "failed"    // engage could not run it
	RunLost      RunState = "lost"      // claimed, and its fate is unknown
)

// Final reports whether the run is over.
func (s RunState) Final() bool { return s != RunQueued && s != RunStarting && s != RunRunning }

// A Condition is something that happened to a run and may have changed its result.
// To a scanner, most of them look like a filtered port.
type Condition string

// The conditions that a run reports.
const (
	WasBlocked       Condition = "blocked"          // the scope refused some of its packets
	WasThrottled     Condition = "throttled"        // a cap dropped some of its packets
	WasShut          Condition = "shut"             // it sent while the way out was shut
	WasPaused        Condition = "paused"           // its VM was frozen for a time
	WasAmended       Condition = "amended"          // the scope changed under it
	UplinkWasDown    Condition = "uplink_down"      // its uplink went away for a time
	WorkerRestart    Condition = "worker_restarted" // its traffic stopped until it was adopted
	ServerWasSilent  Condition = "server_silent"    // it was paused while its worker did not hear from the server
	DiskWasFull      Condition = "disk_full"        // its worker could not keep evidence for a time
	OutputWasCut     Condition = "output_cut"       // it wrote more than the limit, or its VM ended before the last words were passed on
	ArtifactsWereCut Condition = "artifacts_cut"    // its output folder was not collected whole
	CaptureWasCut    Condition = "capture_cut"      // its packet capture lacks some packets
)

// A Command is what a run executes in the guest.
type Command struct {
	Argv           []string          `json:"argv" minItems:"1" doc:"The program and its arguments. No shell is involved."`
	Env            map[string]string `json:"env,omitempty"`
	Secrets        []string          `json:"secrets,omitempty" maxItems:"100" doc:"The keys of secrets to put in /run/secrets. They stay for the VM's life."`
	Dir            string            `json:"dir,omitempty" doc:"The working folder; /engage by default, or an imported toolkit's own."`
	User           string            `json:"user,omitempty" maxLength:"100" doc:"USER or USER:GROUP in the guest, each a name or a number; root by default, or an imported toolkit's own."`
	TimeoutSeconds float64           `json:"timeout_seconds,omitempty" minimum:"0" doc:"By default, and at most, the scope's run_timeout."`
	Main           bool              `json:"main,omitempty" doc:"When it ends, kill every other process in the VM, as a container does."`
	Stdin          bool              `json:"stdin,omitempty" doc:"Keep standard input open for the input route."`
	Terminal       *Terminal         `json:"terminal,omitempty" doc:"Run on a terminal of this size."`
	PcapBytes      int64             `json:"pcap_bytes,omitempty" minimum:"1024" maximum:"134217728" doc:"Capture the VM's packets while it runs, up to this size, as the artifact capture.pcap."`
}

// PcapName names the artifact that holds a run's packets, if it asked for them.
const PcapName = "capture.pcap"

// InBash returns the arguments that run a command line, as a person or a model writes one.
func InBash(line string) []string { return []string{"bash", "-c", line} }

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// CommandLine writes a command as a shell would take it.
func CommandLine(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		if words[i] = word; !bareWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// A Terminal is the size of a terminal, in characters.
type Terminal struct {
	Rows    int `json:"rows" minimum:"1" maximum:"1000"`
	Columns int `json:"columns" minimum:"1" maximum:"1000"`
}

// A File is put into the guest before a command starts.
type File struct {
	Path       string `json:"path" doc:"Absolute, or relative to /engage."`
	Data       []byte `json:"data"`
	Executable bool   `json:"executable,omitempty"`
}

// An ExecRequest asks for a command in a VM that already exists.
type ExecRequest struct {
	Command
	Files  []File            `json:"files,omitempty" maxItems:"1000"`
	Labels map[string]string `json:"labels,omitempty"`
	Reason string            `json:"reason,omitempty" maxLength:"2000" doc:"Why the caller wants this, for the record."`
}

// A RunRequest asks for a command in a VM of its own, which ends with it.
type RunRequest struct {
	ExecRequest
	Machine
}

// A Run is one command in one VM, and how it went.
type Run struct {
	ID         string `json:"id"`
	Engagement string `json:"engagement" doc:"The engagement's name."`
	VM         string `json:"vm"`
	Command
	Labels  map[string]string `json:"labels,omitempty"`
	Actor   string            `json:"actor"`
	ActorID string            `json:"actor_id" doc:"The ID of the token or the account that asked for it."`
	Reason  string            `json:"reason,omitempty"`
	Step    string            `json:"step,omitempty" doc:"The step of the plan that this run belongs to."`
	Shell   bool              `json:"shell,omitempty" doc:"It has no timeout, and lasts as long as its VM."`
	Impact  scope.Impact      `json:"impact,omitempty" doc:"What its text says that it may do to a target: ordinary, intrusive or destructive."`

	State       RunState    `json:"state" enum:"queued,starting,running,finished,timed_out,cancelled,cut_short,failed,lost"`
	StateReason string      `json:"state_reason,omitempty"`
	ExitCode    *int        `json:"exit_code" doc:"The command's status: 128 plus the signal if one ended it, 124 on timeout."`
	Conditions  []Condition `json:"conditions" doc:"What happened to the run and may have changed its result."`
	Created     time.Time   `json:"created"`
	Started     *time.Time  `json:"started,omitempty"`
	Ended       *time.Time  `json:"ended,omitempty"`
	StdoutBytes int64       `json:"stdout_bytes"`
	StderrBytes int64       `json:"stderr_bytes"`
	Artifacts   []Artifact  `json:"artifacts"`
	LeftOut     []Omission  `json:"left_out,omitempty" doc:"What was in /engage/out and is not among the artifacts."`

	Worker   string    `json:"worker,omitempty"`
	Revision int       `json:"revision,omitempty" doc:"The revision in force when it was claimed."`
	Platform *Platform `json:"platform,omitempty"`
	// Blocked is filled when one run is asked for, and not in listings.
	Blocked []Block `json:"blocked,omitempty" doc:"What the scope refused while it ran, most packets first; at most 50."`
}

// An Artifact is a file that a run left in /engage/out.
type Artifact struct {
	// Name is the guest's choice: never use it as a path unchecked.
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Warnings holds what was wrong with it as a scanner's report.
	Warnings []string `json:"warnings,omitempty"`
}

// An Omission is something that was not taken from a guest.
type Omission struct {
	Name    string `json:"name,omitempty" doc:"The guest's choice, made printable. Empty for those that are not named."`
	Count   int    `json:"count,omitempty" doc:"How many this stands for, if that is known."`
	Reason  string `json:"reason"`
	Special bool   `json:"special,omitempty" doc:"It is a link, a pipe or a device, with no contents to lose."`
}

// What names it for a person.
func (o Omission) What() string {
	switch {
	case o.Name != "":
		return o.Name
	case o.Count > 0:
		return prose.Number(o.Count) + " more"
	}
	return "the rest"
}

// A Block sums up refused traffic, so that a caller can correct itself.
type Block struct {
	Destination string `json:"destination" doc:"An address or a name; empty for a flood that was summed."`
	Protocol    string `json:"protocol" doc:"Also dns, for the resolver's refusals, and http, for the proxy's. Packets then counts queries or requests."`
	Ports       []int  `json:"ports,omitempty" doc:"The lowest ten."`
	Packets     int64  `json:"packets"`
	Line        int    `json:"line,omitempty" doc:"The line of the scope that decided, if one did."`
	Code        string `json:"code" doc:"Why, for programs: excluded, not_in_scope, needs_approval and so on."`
	Reason      string `json:"reason"`
}

// A Stream is one of a run's two outputs.
type Stream string

// A run on a terminal has only Stdout.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// A Chunk is a piece of a run's output. Its bytes come from the guest and
// from targets, and are not to be trusted.
type Chunk struct {
	Number int       `json:"number" doc:"Counts from 1, through both streams."`
	Stream Stream    `json:"stream" enum:"stdout,stderr"`
	Offset int64     `json:"offset"`
	At     time.Time `json:"at"`
	Data   []byte    `json:"data"`
}

// An Output is a run's output from some chunk on.
type Output struct {
	Chunks []Chunk `json:"chunks"`
	Done   bool    `json:"done" doc:"The run is over and no chunk follows these."`
	Run    Run     `json:"run"`
}

// An Input is sent to a running command.
type Input struct {
	Data     []byte    `json:"data,omitempty" doc:"Bytes for standard input; at most 256 KiB."`
	Close    bool      `json:"close,omitempty" doc:"Close standard input after the data."`
	Terminal *Terminal `json:"terminal,omitempty" doc:"A new size for the terminal."`
	Signal   int       `json:"signal,omitempty" minimum:"1" maximum:"64" doc:"A signal for the command and all that it started, by Linux's number. It needs no standard input."`
}

// A SentInput is a piece of input, as the record holds it.
type SentInput struct {
	At     time.Time `json:"at"`
	Bytes  int       `json:"bytes"`
	Data   []byte    `json:"data,omitempty" doc:"What was typed, if the run had a terminal."`
	SHA256 string    `json:"sha256,omitempty" doc:"The hash of what was piped, if it had none."`
}

// A RunFilter narrows a listing of runs.
type RunFilter struct {
	Paging
	VM     string   `query:"vm" maxLength:"64"`
	Active bool     `query:"active" doc:"Only runs that are not over."`
	Text   string   `query:"text" maxLength:"200" doc:"A part of the ID, the command, the actor, the state or the plan's step, in any case."`
	Labels []string `query:"label,explode" doc:"KEY=VALUE; all must match."`
}
