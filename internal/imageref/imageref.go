// Package imageref compares the names of container images.
package imageref

import (
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

const hub = name.DefaultRegistry + "/"

// Normal returns a name as `docker images` shows it, so that all its spellings are equal:
// without Docker Hub's host, and with either a tag or a digest.
func Normal(ref string) string {
	for _, implied := range []string{hub, strings.TrimPrefix(hub, "index."), "library/"} {
		ref = strings.TrimPrefix(ref, implied)
	}
	repository, digest, pinned := strings.Cut(ref, "@")
	colon := strings.LastIndexByte(repository, ':')
	tagged := colon > strings.LastIndexByte(repository, '/')
	switch {
	case pinned && tagged:
		return repository[:colon] + "@" + digest
	case pinned, tagged:
		return ref
	}
	return ref + ":latest"
}
