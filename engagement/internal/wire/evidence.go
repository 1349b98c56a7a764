package wire

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"engage/engagement"
)

// Evidence is a series of one VM's batches, in order.
type Evidence struct {
	VM string `json:"vm"`
	// Nonce is that of the VM's claim, which a worker may not know to have won. Those of 0.1.0 state none.
	Nonce   string            `json:"nonce,omitempty"`
	Batches []json.RawMessage `json:"batches"`
}

// A Receipt says that Postgres has committed a VM's batches up to this number.
type Receipt struct {
	Stored int64 `json:"stored"`
}

// A Batch is one piece of news about a VM. Batches are numbered from 1 for
// each VM, so that one sent twice is stored once and a missing one shows.
type Batch struct {
	Number int64     `json:"number"`
	At     time.Time `json:"at"`

	// Exactly one of these is set.
	VMStarted  *VMStarted    `json:"vm_started,omitempty"`
	Applied    *RulesApplied `json:"applied,omitempty"`
	Traffic    *Traffic      `json:"traffic,omitempty"`
	RunStarted *RunStarted   `json:"run_started,omitempty"`
	Output     *Output       `json:"output,omitempty"`
	Part       *ArtifactPart `json:"part,omitempty"`
	RunEnded   *RunEnded     `json:"run_ended,omitempty"`
	// Leftovers says that the parts and the end of the VM's LeftoversRun follow.
	Leftovers *None    `json:"leftovers,omitempty"`
	VMEnded   *VMEnded `json:"vm_ended,omitempty"`
}

// VMStarted says that a guest answers.
type VMStarted struct {
	Platform engagement.Platform `json:"platform"`
	Uplink   string              `json:"uplink"`
	Expires  time.Time           `json:"expires"`
}

// RulesApplied says that the kernel holds a revision for the VM. The change
// took effect at some moment between Began and the batch's time.
type RulesApplied struct {
	Revision int       `json:"revision"`
	Began    time.Time `json:"began"`
}

// Traffic is what the VM's guard saw since its last batch.
type Traffic struct {
	Flows    Flows                `json:"flows,omitempty"`
	Queries  []engagement.Query   `json:"queries,omitempty"`
	Requests []engagement.Request `json:"requests,omitempty"`
	Notes    []string             `json:"notes,omitempty"`
	// Counters are the kernel's, since the network was made. They are present
	// when every packet that they count should be in a batch up to this one.
	Counters *engagement.Counters `json:"counters,omitempty"`
	// Final seals the VM: its network is gone, and these counters are its last.
	Final bool `json:"final,omitempty"`
	// Spent says that the engagement's byte total has run out.
	Spent bool `json:"spent,omitempty"`
}

// RunStarted says that a command has started.
type RunStarted struct {
	Run string `json:"run"`
}

// Output is a piece of a command's output. After a restart a piece may
// overlap those before it.
type Output struct {
	Run    string            `json:"run"`
	Stream engagement.Stream `json:"stream"`
	Offset int64             `json:"offset"`
	Data   []byte            `json:"data"`
}

// An ArtifactPart is a part of a file from a run's output folder.
type ArtifactPart struct {
	Run   string `json:"run"`
	Index int    `json:"index"`
	Part  int    `json:"part"`
	Data  []byte `json:"data"`
	// Words says that this is the one part of the artifact's WordsBlob.
	Words bool `json:"words,omitempty"`
}

// ArtifactBlob returns the ID of the blob that holds a run's artifact.
func ArtifactBlob(run string, index int) string { return fmt.Sprintf("%s/out/%d", run, index) }

// RunEnded says how a run ended. It follows all of the run's output and parts.
type RunEnded struct {
	Run        string                 `json:"run"`
	State      engagement.RunState    `json:"state"`
	Reason     string                 `json:"reason,omitempty"`
	ExitCode   *int                   `json:"exit_code,omitempty"`
	Conditions []engagement.Condition `json:"conditions,omitempty"`
	Artifacts  []engagement.Artifact  `json:"artifacts,omitempty"`
	LeftOut    []engagement.Omission  `json:"left_out,omitempty"`
}

// WordsBlob names the blob that holds, sealed, the secrets.Words of an artifact's blob.
func WordsBlob(artifact string) string { return artifact + "/words" }

// LeftoversRun returns the ID of the run that holds the files which no other took from a VM.
func LeftoversRun(vm string) string { return "run-" + strings.TrimPrefix(vm, "vm-") }

// VMEnded is a VM's last batch.
type VMEnded struct {
	Reason string `json:"reason"`
	// NoNetwork says that the VM never had a network, so there is nothing to seal.
	NoNetwork bool `json:"no_network,omitempty"`
}
