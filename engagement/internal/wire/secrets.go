package wire

import (
	"time"

	"engage/engagement/internal/secrets"
)

// FetchSecrets is the only message that holds a secret, but for those that copy
// a snapshot. Like them it is a plain request and reply, which NATS does not
// store, and a worker keeps the reply in memory.
const FetchSecrets Method[SecretsQuery, Secrets] = "secrets"

// A SecretsQuery asks for what concerns a VM that the worker has claimed.
type SecretsQuery struct {
	Job
	// Issue also asks for the secrets that the run names, or else the VM. Asking
	// again gets the same values.
	Issue bool `json:"issue,omitempty"`
}

// Secrets answers a SecretsQuery.
type Secrets struct {
	Keyring secrets.Keyring `json:"keyring"`
	// Values holds each value once. All are to be redacted: the engagement's
	// own, and those that the VM or its ancestors were ever given.
	Values [][]byte `json:"values,omitempty"`
	// Given are the places in Values of those that the guest holds, as its own or an ancestor's file secrets.
	Given []int `json:"given,omitempty"`
	// Files are the file secrets that were issued, as places in Values, by key.
	Files    map[string]int `json:"files,omitempty"`
	Brokered []Brokered     `json:"brokered,omitempty"`
}

// Brokered is one of the engagement's brokered secrets.
type Brokered struct {
	Key     string    `json:"key"`
	Hosts   []string  `json:"hosts"`
	Header  string    `json:"header"`
	Expires time.Time `json:"expires"`
	// Given says that the VM may use it.
	Given bool `json:"given,omitempty"`
	// Value is a place in Values. It is nil if none has been minted for the VM.
	Value *int `json:"value,omitempty"`
}
