package oci

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"engage/internal/imageref"
)

func normalTags(tags []string) (normal []string, err error) {
	for _, tag := range tags {
		if _, err := name.ParseReference(tag); err != nil {
			return nil, fmt.Errorf("%.200q is not an image's name, such as registry.example.com/team/tool:1.2", tag)
		}
		normal = append(normal, imageref.Normal(tag))
	}
	return normal, nil
}

// pull finds an image in a registry, with the logins of `docker login`.
func pull(ctx context.Context, reference string) (image, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return image{}, fmt.Errorf("%q is neither a file nor a registry's reference, such as registry.example.com/team/tool:1.2", reference)
	}
	remoteImage, err := remote.Image(ref, remote.WithContext(ctx), remote.WithPlatform(platform),
		remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithTransport(secured{remote.DefaultTransport}))
	if err != nil {
		return image{}, fmt.Errorf("asking the registry: %w", err)
	}
	manifest, err := remoteImage.Manifest()
	if err != nil {
		return image{}, fmt.Errorf("reading the image's manifest: %w", err)
	}
	if size := manifest.Config.Size; size <= 0 || size > maxDocument {
		return image{}, errTooLong("the image's configuration")
	}
	img := image{tags: []string{imageref.Normal(reference)}}
	if img.config, err = remoteImage.RawConfigFile(); err != nil {
		return image{}, fmt.Errorf("fetching the image's configuration: %w", err)
	}
	for _, descriptor := range manifest.Layers {
		if len(descriptor.URLs) > 0 {
			return image{}, errors.New("the image has a layer that is kept outside its registry, and engage fetches from nowhere else")
		}
		layer, err := remoteImage.LayerByDigest(descriptor.Digest)
		if err != nil {
			return image{}, err
		}
		img.layers = append(img.layers, layer.Compressed)
	}
	return img, nil
}

// secured refuses plain HTTP beyond loopback. The library falls back to it on any
// private address, where whoever is on the path could then choose the image.
type secured struct{ http.RoundTripper }

func (s secured) RoundTrip(req *http.Request) (*http.Response, error) {
	host := req.URL.Hostname()
	if addr, _ := netip.ParseAddr(host); req.URL.Scheme != "https" && host != "localhost" && !addr.IsLoopback() {
		return nil, errors.New("a registry that is not on loopback must speak HTTPS")
	}
	return s.RoundTripper.RoundTrip(req)
}
