package wire

import "engage/engagement"

const (
	// FetchImage gives a worker a part of a published image, packed as package
	// images says. The part after the last is empty.
	FetchImage Method[ImagePart, []byte] = "image"
	// ListImages asks a worker for its toolkits.
	ListImages Method[None, []HeldImage] = "images"
)

// An ImagePart names one part of a packed image.
type ImagePart struct {
	Digest string `json:"digest"`
	Part   int    `json:"part"`
}

// A HeldImage is a toolkit as one worker has it.
type HeldImage struct {
	Name      string                `json:"name"`
	Digest    string                `json:"digest,omitempty"`
	Size      int64                 `json:"size,omitempty"`
	Container *engagement.Container `json:"container,omitempty"`
	engagement.Contents
	// Missing says that its files are not there, and Problem why, unless they are on their way.
	Missing bool   `json:"missing,omitempty"`
	Problem string `json:"problem,omitempty"`
}
