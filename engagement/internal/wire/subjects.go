package wire

import (
	"regexp"
	"strings"
)

const (
	prefix = "engage.v1."
	// JobStream is the JetStream stream of jobs. Each worker has a durable
	// consumer of its own name.
	JobStream = "ENGAGE_V1_JOBS"
	// ParcelStream is the stream that is the snapshot store. No worker reaches it.
	ParcelStream = "ENGAGE_V1_PARCELS"
)

var workerName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

// ValidWorker reports whether name can name a worker, and so be part of a subject.
func ValidWorker(name string) bool { return workerName.MatchString(name) }

// Jobs is the subject of a worker's jobs.
func Jobs(worker string) string { return prefix + "jobs." + worker }

// Parcels is the prefix of the subjects in a folder of the snapshot store.
func Parcels(folder string) string { return prefix + "parcels." + folder }

// Up is the prefix of the subjects on which a worker asks.
func Up(worker string) string { return prefix + "w." + worker + ".up" }

// Down is the prefix of the subjects on which a worker is asked.
func Down(worker string) string { return prefix + "w." + worker + ".down" }

// Inbox is the prefix of the subjects on which a worker is answered.
func Inbox(worker string) string { return prefix + "w." + worker + ".inbox" }

// WorkerOf returns the worker that a subject belongs to. NATS lets a worker
// publish only on its own subjects, so this is how a server knows who asks.
func WorkerOf(subject string) string {
	rest, _ := strings.CutPrefix(subject, prefix+"w.")
	worker, _, _ := strings.Cut(rest, ".")
	return worker
}

// Permissions lists all the subjects that a worker needs, besides answering
// what it is asked.
func Permissions(worker string) (publish, subscribe []string) {
	consumer := JobStream + "." + worker
	publish = []string{
		Up(worker) + ".>",
		"$JS.API.CONSUMER.INFO." + consumer,
		"$JS.API.CONSUMER.MSG.NEXT." + consumer,
		"$JS.ACK." + consumer + ".>",
		"$JS.ACK.*.*." + consumer + ".>", // newer servers put a domain and an account's hash first
	}
	return publish, []string{Down(worker) + ".>", Inbox(worker) + ".>"}
}
