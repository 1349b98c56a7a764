package server

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"

	"engage/engagement"
	"engage/engagement/internal/catalog"
	"engage/engagement/internal/wire"
)

// packedImage returns an image whose root disk is of this size, and does not compress.
func packedImage(name string, size int) (digest string, packed []byte) {
	root := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(root) // it cannot fail
	manifest := fmt.Sprintf(`{"version":1,"name":%q,"root_disk":{"sha256":"%x","size":%d},"kernel":{"sha256":"%[4]x"},"initramfs":{"sha256":"%[4]x"},"package_list":{"sha256":"%[4]x"}}`,
		name, sha256.Sum256(root), size, sha256.Sum256(nil))
	plain := append(append(binary.BigEndian.AppendUint32(nil, uint32(len(manifest))), manifest...), root...)
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(manifest))), must(zstd.NewWriter(nil)).EncodeAll(plain, nil)
}

func TestPublishedImages(t *testing.T) {
	w, ctx := newWitness(t), t.Context()
	must(w.EnrolWorker(ctx, w.admin, "far"))
	part := catalog.Part(w.db)
	parts := func() int64 { return w.exec(`SELECT FROM image_parts`) }
	digest, packed := packedImage("tool", 2*wire.PartSize)
	other, otherPacked := packedImage("tool", 1)

	for what, body := range map[string][]byte{"cut short": packed[:len(packed)-9], "of another digest": otherPacked, "empty": nil} {
		if err := w.PublishImage(ctx, w.admin, digest, bytes.NewReader(body)); engagement.CodeOf(err) != engagement.CodeInvalid || parts() != 0 {
			t.Errorf("an image that is %s: %v, and %d parts are kept", what, err, parts())
		}
	}

	w.check(w.PublishImage(ctx, w.admin, digest, bytes.NewReader(packed)))
	var fetched []byte
	for n := range 4 {
		fetched = append(fetched, must(part(ctx, "far", wire.ImagePart{Digest: digest, Part: n}))...)
	}
	if !bytes.Equal(fetched, packed) {
		t.Errorf("a worker gets %d bytes of %d", len(fetched), len(packed))
	}
	if _, err := part(ctx, "stranger", wire.ImagePart{Digest: digest}); engagement.CodeOf(err) != engagement.CodeForbidden {
		t.Errorf("a worker that is not enrolled: %v", err)
	}

	w.check(w.PublishImage(ctx, w.admin, other, bytes.NewReader(otherPacked)))
	if _, err := part(ctx, "far", wire.ImagePart{Digest: digest}); engagement.CodeOf(err) != engagement.CodeNotFound || parts() != 1 {
		t.Errorf("an image that was replaced: %v, and %d parts are kept", err, parts())
	}
	if got := must(w.db.ImageDigests(ctx)); len(got) != 1 || got["tool"] != other {
		t.Errorf("workers are told %v", got)
	}
	w.check(w.WithdrawImage(ctx, w.admin, "tool"))
	if got := must(w.db.ImageDigests(ctx)); got == nil || len(got) != 0 || parts() != 0 {
		t.Errorf("after a withdrawal workers are told %v, and %d parts are kept", got, parts())
	}
	if got := w.texts(`SELECT kind FROM events WHERE kind LIKE 'image.%' ORDER BY number`); fmt.Sprint(got) != "[image.published image.published image.withdrawn]" {
		t.Errorf("the log has %v", got)
	}
}
