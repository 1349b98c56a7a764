// Package findings holds what scanners find: hosts, services and findings. It
// gives each an identity, and judges retests. Package formats, below it, reads
// them from reports. Neither touches a file, a clock or a network.
//
// # Identity
//
// A key is "1-" and the first 16 bytes, in hex, of the SHA-256 of a list of
// fields, each written as its length in decimal, a colon and its bytes:
//
//	host      "host", address
//	service   "service", address or else hostname, protocol, port
//	finding   "finding", address, hostname, protocol, port, tool, check,
//	          variant, location, and the title if there is no check
//
// The leading 1 is the version of this scheme. Severity, evidence and times
// are left out, so a finding keeps its key from one scan to the next.
package findings
