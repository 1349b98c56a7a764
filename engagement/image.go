package engagement

import "time"

// An Image is a toolkit that VMs can boot.
type Image struct {
	Name      string     `json:"name"`
	Digest    string     `json:"digest,omitempty" doc:"Absent for a recipe that each worker builds for itself."`
	Size      int64      `json:"size,omitempty"`
	Container *Container `json:"container,omitempty" doc:"The settings of the container image that it was imported from."`
	Contents
	Publisher string     `json:"publisher,omitempty" doc:"Who sent it to every worker, if anyone did."`
	Published *time.Time `json:"published,omitempty"`
	Workers   []string   `json:"workers" doc:"The online workers that have it."`
	Awaited   []string   `json:"awaited,omitempty" doc:"The online workers that do not have a published image yet."`
	Problems  []string   `json:"problems,omitempty" doc:"Why a worker cannot get it."`
}

// Contents say what a toolkit is for and what it holds, as far as that is known.
type Contents struct {
	Description string   `json:"description,omitempty"`
	Programs    []string `json:"programs,omitempty" doc:"The commands that its recipe names."`
	Packages    []string `json:"packages,omitempty" doc:"Debian's packages: those that its recipe names, or all that a published image has."`
}

// A Container is what a container image says of itself.
type Container struct {
	ID      string    `json:"id" doc:"The hash of its configuration, by which Docker knows it."`
	Tags    []string  `json:"tags,omitempty"`
	Created time.Time `json:"created"`
	Layers  []string  `json:"layers,omitempty"`

	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	Ports      []string `json:"ports,omitempty"`
	Env        []string `json:"env,omitempty"`
	User       string   `json:"user,omitempty"`
	Dir        string   `json:"dir"`
}
