// Package evidence checks an engagement's evidence bundle. It needs no server,
// no network and no privilege.
//
// # The log
//
// Each engagement has an append-only log. An entry is one line of JSON:
//
//	{"entry":{"at":…,"kind":…,"actor":…,"actor_id":…,"subject":…,"data":…,"attached":[…],"salt":…}}
//
// The lines, without their newlines, are the leaves of a Merkle tree as RFC 6962
// defines it, with SHA-256. An entry's number is its place, counted from 1. The
// salt is 24 random bytes, so the hash of a purged entry confirms no guess.
//
// Each item of attached gives the type, size and SHA-256 of data that the entry
// vouches for: records, a file, or a run's stdout or stderr.
//
// # Checkpoints
//
// A checkpoint is a note of golang.org/x/mod/sumdb/note, signed with Ed25519:
//
//	engage/v1/ENGAGEMENT-ID
//	NUMBER OF ENTRIES
//	ROOT HASH, IN BASE64
//	TIME OF SIGNING, IN RFC 3339
//
//	— engage SIGNATURE
//
// A key's fingerprint is the SHA-256 of its text.
//
// # The bundle, version 1
//
// A bundle is lines of JSON, each ended by a newline and at most 16 MiB long,
// compressed with gzip or not at all. The first is
//
//	{"bundle":{"version":1,"key":PUBLIC KEY,"checkpoint":NOTE}}
//
// Then come all the entries that the checkpoint covers, in order, and nothing
// else. One that was purged is {"erased":LEAF HASH}. Each entry is followed by
// its attachments, in order:
//
//   - Records are lines {"query":…}, {"flow":…} and {"request":…}, in the forms of
//     package engagement. Size and hash are those of the lines, with their newlines.
//   - Any other attachment is lines {"piece":BASE64}, each of 49,152 bytes but
//     the last. Size and hash are those of the bytes. The line {"absent":true}
//     stands for the rest of one that the server does not have.
//
// Within version 1, new kinds of entry and new fields of entries and records may
// appear, as long as a reader that skips them reaches the same verdict.
package evidence
