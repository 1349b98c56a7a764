package docker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"engage/engagement"
	"engage/internal/imageref"
	"engage/scope"
)

// An image is a toolkit as Docker clients see it.
type image struct {
	engagement.Container
	toolkit string
	size    int64
}

func (d *daemon) images(ctx context.Context) ([]image, error) {
	toolkits, err := d.Client.Images(ctx)
	if err != nil {
		return nil, err
	}
	var list []image
	for _, t := range toolkits {
		// Workers can differ in what they have imported under one name.
		if len(t.Workers) == 0 && t.Published == nil || len(list) > 0 && list[len(list)-1].toolkit == t.Name {
			continue
		}
		i := image{toolkit: t.Name, size: t.Size}
		if t.Container != nil {
			i.Container = *t.Container
		} else {
			i.Container = engagement.Container{ID: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(t.Name+t.Digest))), Cmd: []string{"bash"}, Dir: scope.GuestDir}
		}
		if own := t.Name + ":latest"; !slices.Contains(i.Tags, own) {
			i.Tags = append(i.Tags, own)
		}
		list = append(list, i)
	}
	return list, nil
}

var imageID = regexp.MustCompile(`^(?:sha256:)?([0-9a-f]{12,64})$`)

// findImage takes a toolkit's name, a name that it was imported with, or its ID, in that order.
func (d *daemon) findImage(ctx context.Context, name string) (image, error) {
	list, err := d.images(ctx)
	if err != nil {
		return image{}, err
	}
	ref, id := imageref.Normal(name), imageID.FindStringSubmatch(name)
	for _, matches := range []func(image) bool{
		func(i image) bool { return i.toolkit+":latest" == ref },
		func(i image) bool { return slices.Contains(i.Tags, ref) },
		func(i image) bool { return id != nil && strings.HasPrefix(i.ID, "sha256:"+id[1]) },
	} {
		if at := slices.IndexFunc(list, matches); at >= 0 {
			return list[at], nil
		}
	}
	return image{}, notFound("No such image: %.200s. No online worker has it, and this socket fetches nothing; an admin adds it with `engage image import NAME %.200[1]s`", name)
}

// names returns the image's names by tag, and those by digest.
func (i image) names() (tags, digests []string) {
	tags, digests = []string{}, []string{}
	for _, name := range i.Tags {
		if strings.Contains(name, "@") {
			digests = append(digests, name)
		} else {
			tags = append(tags, name)
		}
	}
	return tags, digests
}

func (d *daemon) listImages(w http.ResponseWriter, r *http.Request) error {
	f, err := readFilters(r, "reference")
	if err != nil {
		return err
	}
	images, err := d.images(r.Context())
	if err != nil {
		return err
	}
	list := []map[string]any{}
	for _, i := range images {
		i.Tags = slices.DeleteFunc(i.Tags, func(tag string) bool {
			return !f.match("reference", func(pattern string) bool { return fits(pattern, tag) })
		})
		if tags, digests := i.names(); len(i.Tags) > 0 {
			list = append(list, map[string]any{
				"Id": i.ID, "ParentId": "", "RepoTags": tags, "RepoDigests": digests, "Created": i.Created.Unix(), "Size": i.size, "SharedSize": -1, "Containers": -1,
			})
		}
	}
	return reply(w, http.StatusOK, list)
}

// fits reports whether a name matches a pattern, in which no tag stands for any.
func fits(pattern, name string) bool {
	tagged, _ := path.Match(imageref.Normal(pattern), name) // a bad pattern matches nothing
	anyTag, _ := path.Match(imageref.Normal(pattern+":*"), name)
	return tagged || anyTag
}

func (d *daemon) inspectImage(w http.ResponseWriter, r *http.Request) error {
	name, ok := strings.CutSuffix(r.PathValue("name"), "/json")
	if !ok {
		return unsupported(w, r)
	}
	i, err := d.findImage(r.Context(), name)
	if err != nil {
		return err
	}
	tags, digests := i.names()
	ports := map[string]struct{}{}
	for _, port := range i.Ports {
		ports[port] = struct{}{}
	}
	return reply(w, http.StatusOK, map[string]any{
		"Id": i.ID, "RepoTags": tags, "RepoDigests": digests, "Created": i.Created, "Size": i.size, "Os": "linux", "Architecture": "amd64",
		"Comment": "the engage toolkit " + i.toolkit, "RootFS": map[string]any{"Type": "layers", "Layers": i.Layers},
		"Config": map[string]any{"Entrypoint": i.Entrypoint, "Cmd": i.Cmd, "Env": i.Env, "User": i.User, "WorkingDir": i.Dir, "ExposedPorts": ports},
	})
}

// pull succeeds for an image that is there. To fetch one would let a client choose where this host connects.
func (d *daemon) pull(w http.ResponseWriter, r *http.Request) error {
	name, tag := r.URL.Query().Get("fromImage"), r.URL.Query().Get("tag")
	switch {
	case name == "":
		return unsupported(w, r)
	case strings.Contains(tag, ":"):
		name, _, _ = strings.Cut(name, "@")
		name += "@" + tag
	case tag != "":
		name = strings.TrimSuffix(name, ":"+tag) + ":" + tag
	}
	i, err := d.findImage(r.Context(), name)
	if err != nil {
		return err
	}
	// Python's SDK reads the answer as a stream only if it comes in chunks.
	w.Header().Set("Transfer-Encoding", "chunked")
	return reply(w, http.StatusOK, map[string]string{"status": fmt.Sprintf("Status: %s is the engage toolkit %s; no registry was asked", imageref.Normal(name), i.toolkit)})
}
