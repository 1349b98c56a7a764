package oci

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// readLocal reads the image that has the tag, or the only one.
func readLocal(files folder, tag string) (image, error) {
	// Docker 25 and later write both, and only this one names no platform that was left out.
	var saved []savedImage
	if err := readJSON(files, "manifest.json", &saved); err == nil {
		return readSaved(files, saved, tag)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return image{}, err
	}
	var index v1.IndexManifest
	if err := readJSON(files, "index.json", &index); errors.Is(err, fs.ErrNotExist) {
		return image{}, errNoImage
	} else if err != nil {
		return image{}, err
	}
	return readLayout(files, index, tag)
}

// A savedImage is an entry of the manifest.json that `docker save` writes.
type savedImage struct {
	Config           string
	RepoTags, Layers []string
}

func readSaved(files folder, saved []savedImage, tag string) (img image, err error) {
	chosen, tags, err := choose(saved, tag, func(s savedImage) []string { return s.RepoTags })
	if err != nil {
		return img, err
	}
	img.tags = tags
	for _, name := range chosen.Layers {
		img.layers = append(img.layers, func() (io.ReadCloser, error) { return files.open(name) })
	}
	img.config, err = readDocument(files, chosen.Config)
	return img, err
}

func readLayout(files folder, index v1.IndexManifest, tag string) (img image, err error) {
	var descriptor v1.Descriptor
	descriptor, img.tags, err = choose(runnable(index), tag, func(d v1.Descriptor) []string {
		return slices.DeleteFunc([]string{d.Annotations["io.containerd.image.name"], d.Annotations["org.opencontainers.image.ref.name"]},
			func(name string) bool { return name == "" })
	})
	if err == nil && descriptor.MediaType.IsIndex() { // of the platforms that the image was built for
		var platforms v1.IndexManifest
		if err := readJSON(files, blobName(descriptor), &platforms); err != nil {
			return img, err
		}
		descriptor, _, err = choose(runnable(platforms), "", func(v1.Descriptor) []string { return nil })
	}
	if err != nil {
		return img, err
	}
	var manifest v1.Manifest
	if err := readJSON(files, blobName(descriptor), &manifest); err != nil {
		return img, err
	}
	for _, layer := range manifest.Layers {
		img.layers = append(img.layers, func() (io.ReadCloser, error) { return files.open(blobName(layer)) })
	}
	img.config, err = readDocument(files, blobName(manifest.Config))
	return img, err
}

func blobName(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }

// runnable leaves out other platforms' images, and attestations.
func runnable(index v1.IndexManifest) []v1.Descriptor {
	return slices.DeleteFunc(index.Manifests, func(d v1.Descriptor) bool { return d.Platform != nil && !d.Platform.Satisfies(platform) })
}

// choose returns the only image, or the one that has the tag, with its names.
func choose[T any](all []T, tag string, namesOf func(T) []string) (none T, _ []string, _ error) {
	var known []string
	for _, one := range all {
		names, _ := normalTags(namesOf(one)) // a layout's name is free text, and then no use to a client
		if len(all) == 1 || slices.Contains(names, tag) {
			return one, names, nil
		}
		known = append(known, names...)
	}
	if len(all) == 0 {
		return none, nil, fmt.Errorf("it holds no image for %s", platform)
	}
	return none, nil, fmt.Errorf("it holds %d images; pick one of %.200q with --tag", len(all), known[:min(len(known), 10)])
}

func errTooLong(what string) error {
	return fmt.Errorf("%s is empty or longer than the limit of %s", what, humanize.IBytes(maxDocument))
}

var hashInName = regexp.MustCompile(`([0-9a-f]{64})(\.json)?$`)

// readDocument reads a small file. One that is named by a hash must have it.
func readDocument(files folder, name string) ([]byte, error) {
	file, err := files.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDocument+1))
	if err != nil {
		return nil, err
	}
	if len(data) == 0 || len(data) > maxDocument {
		return nil, errTooLong(fmt.Sprintf("%.200q", name))
	}
	if m := hashInName.FindStringSubmatch(name); m != nil && m[1] != fmt.Sprintf("%x", sha256.Sum256(data)) {
		return nil, fmt.Errorf("%.200q is damaged or has been changed: it does not have its hash", name)
	}
	return data, nil
}

func readJSON(files folder, name string, v any) error {
	data, err := readDocument(files, name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}
