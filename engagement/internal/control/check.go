package control

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/vault"
	"engage/scope"
)

// Limits on what a caller asks for.
const (
	maxCommandBytes = 2 << 20   // arguments and environment, as JSON
	maxWordBytes    = 128 << 10 // Linux's limit on one argument or variable, with its NUL
	maxPathBytes    = 128 << 10 // the folder and the names of all files
	maxFileBytes    = 16 << 20  // all of a run's files
	maxLabels       = 32
	maxLabelBytes   = 200
	maxRunsInVM     = 64
	maxQueued       = 1000 // VMs of one engagement, its plan's apart
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	userAndGroup = regexp.MustCompile(`^(\w[\w.@$-]{0,48}(:\w[\w.@$-]{0,48})?)?$`)
	labelKey     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_./-]{0,62}$`)
)

// checkExec refuses a command that cannot be run, and fills in its timeout.
func checkExec(req *engagement.ExecRequest, sc *scope.Scope) error {
	if len(req.Argv) == 0 || req.Argv[0] == "" {
		return txn.Invalid("the command is empty")
	}
	if req.PcapBytes != 0 && (req.PcapBytes < 1<<10 || req.PcapBytes > 128<<20) {
		return txn.Invalid("a packet capture may hold from 1 KiB to 128 MiB")
	}
	if err := checkUser(req.User); err != nil {
		return err
	}
	longest := len(slices.MaxFunc(req.Argv, func(a, b string) int { return len(a) - len(b) }))
	for name, value := range req.Env {
		if !variableName.MatchString(name) {
			return txn.Invalid("%q cannot name an environment variable", name)
		}
		longest = max(longest, len(name)+1+len(value))
	}
	if longest >= maxWordBytes {
		return engagement.Refuse(engagement.CodeTooLarge, "Linux takes no argument or variable of %d KiB or more; pass it as a file", maxWordBytes>>10)
	}
	command, err := json.Marshal(req.Command)
	if err != nil {
		return txn.Invalid("%v", err)
	}
	pathBytes, fileBytes := len(req.Dir), 0
	for _, f := range req.Files {
		if f.Path == "" || strings.HasSuffix(f.Path, "/") {
			return txn.Invalid("%q is no path of a file", f.Path)
		}
		pathBytes, fileBytes = pathBytes+len(f.Path), fileBytes+len(f.Data)
	}
	if len(command) > maxCommandBytes {
		return engagement.Refuse(engagement.CodeTooLarge, "the command and its environment exceed %d MiB; pass a script as a file", maxCommandBytes>>20)
	}
	if pathBytes > maxPathBytes {
		return engagement.Refuse(engagement.CodeTooLarge, "the paths of the folder and the files exceed %d KiB in all", maxPathBytes>>10)
	}
	if fileBytes > maxFileBytes {
		return engagement.Refuse(engagement.CodeTooLarge, "a run's files may hold %d MiB in all; copy more into a VM that stays", maxFileBytes>>20)
	}
	timeout, err := bounded(req.TimeoutSeconds, sc.Limits.RunTimeout, "run_timeout")
	if err != nil {
		return err
	}
	req.TimeoutSeconds = timeout.Seconds()
	return checkLabels(req.Labels)
}

func checkUser(user string) error {
	if !userAndGroup.MatchString(user) {
		return txn.Invalid("%q is not USER or USER:GROUP, each a name or a number", user)
	}
	return nil
}

// checkNarrowing refuses a VM's own scope if it has a key that would be ignored.
func checkNarrowing(source string) error {
	sc, err := txn.ParseScope(source)
	if err != nil {
		return err
	}
	var problems scope.Problems
	for _, key := range []string{"window", "limits", "uplink", "tool_uplink", "isolation", "toolkit", "agent_impact", "plan"} {
		if line := sc.Line(key); line > 0 {
			problems = append(problems, scope.Problem{Line: line, Cause: key + " holds for an engagement as a whole, and not for one VM", Fix: "remove it"})
		}
	}
	for _, e := range sc.Targets {
		if e.PacketsPerSecond > 0 || e.Critical {
			problems = append(problems, scope.Problem{Line: e.Line, Cause: "packets_per_second and critical hold for a target in every VM, and not in one", Fix: "amend the engagement's scope"})
		}
	}
	if len(problems) > 0 {
		return txn.ScopeRefusal(problems)
	}
	return nil
}

// bounded returns the time asked for, or the scope's limit if none was.
func bounded(asked float64, limit time.Duration, key string) (time.Duration, error) {
	switch d := txn.Seconds(asked); {
	case asked == 0:
		return limit, nil
	case d < time.Millisecond:
		return 0, txn.Invalid("%v is too short a time", d)
	case d > limit:
		return 0, txn.Invalid("%v is more than the scope's limits.%s of %v", d, key, limit)
	default:
		return d, nil
	}
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return txn.Invalid("there are %d labels, and the limit is %d", len(labels), maxLabels)
	}
	for key, value := range labels {
		if !labelKey.MatchString(key) {
			return txn.Invalid("%q cannot name a label; use up to 63 letters, digits and . _ / -", key)
		}
		if len(value) > maxLabelBytes {
			return txn.Invalid("the label %s is longer than %d bytes", key, maxLabelBytes)
		}
	}
	return nil
}

// parseLabels reads a filter's KEY=VALUE pairs. With none it returns nil.
func parseLabels(pairs []string) (labels map[string]string, err error) {
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, txn.Invalid("the label %q is not KEY=VALUE", pair)
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[key] = value
	}
	return labels, nil
}

// checkRecording refuses a VM that could record or replay nothing.
func checkRecording(sc *scope.Scope, m engagement.Machine, snap *store.Snapshot) error {
	switch {
	case m.Record && m.Replay:
		return txn.Invalid("a VM can record or replay, not both")
	case m.Replay && snap == nil:
		return txn.Invalid("only a fork can replay; name a snapshot of a VM that was made to record")
	case m.Replay && !snap.Recorded:
		return txn.Invalid("%s has no recording; take a snapshot of a VM that was made to record", snap.ID)
	case m.Record && len(sc.Proxied()) == len(sc.Aside()):
		return txn.Invalid("only targets behind the proxy are recorded, and the scope has none; give one shared: true")
	}
	return nil
}

// CheckCommand refuses a command that could not be run as it is, or that holds a secret's value.
func CheckCommand(ctx context.Context, s *Control, tx *txn.Tx, req engagement.ExecRequest) error {
	sc, err := tx.Scope(ctx)
	if err != nil {
		return err
	}
	if err := checkExec(&req, sc); err != nil {
		return err
	}
	if tx.Engagement.State.Final() { // its secrets are destroyed, and a follow-on will have its own
		req.Secrets = nil
	}
	return s.vault.CheckSecrets(ctx, tx, req.Secrets, vault.TextsOf(req)...)
}
