package images

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zstd"
)

// A packed image is one zstd stream of: the length of the manifest, in four bytes
// and big-endian; the manifest, which has the format's version; and then the kernel,
// the initramfs, the root disk and the list of packages. So the digest vouches for all of it.
const (
	// MaxPacked bounds an image that travels, before and after it is packed.
	MaxPacked   = 48 << 30
	maxManifest = 2 << 20
	packWindow  = 8 << 20
)

func (m manifest) blobs() []blob { return []blob{m.Kernel, m.Initramfs, m.RootDisk, m.PackageList} }

// Pack writes a cached image to w.
func Pack(cache, digest string, w io.Writer) error {
	image, err := Open(cache, digest)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(storeIn(cache).manifestPath(strings.TrimPrefix(digest, digestPrefix)))
	if err != nil {
		return err
	}
	packed, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(packWindow))
	if err != nil {
		return err
	}
	if _, err := packed.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)); err != nil {
		return err
	}
	for _, path := range []string{image.Kernel, image.Initramfs, image.RootDisk, image.PackageList} {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(packed, f)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return packed.Close()
}

// A Summary is what a packed image says of itself.
type Summary struct {
	Name      string
	Size      int64
	Container *Container
}

// Verify reads a packed image to its end, and checks every byte against the digest.
func Verify(packed io.Reader, digest string) (Summary, error) {
	m, _, err := readPacked(packed, digest, func(blob) (io.WriteCloser, error) { return nowhere{io.Discard}, nil })
	return Summary{m.Name, m.size(), m.Container}, err
}

type nowhere struct{ io.Writer }

func (nowhere) Close() error { return nil }

// Receive puts a packed image in the cache, if all of it has the digest.
func Receive(ctx context.Context, cache, digest string, packed io.Reader) (*Image, error) {
	s := storeIn(cache)
	err := s.edit(ctx, func() {}, func() error {
		var fresh []string
		_, data, err := readPacked(packed, digest, func(b blob) (io.WriteCloser, error) {
			if s.holds(b) {
				return nowhere{io.Discard}, nil
			}
			if b.Size > s.room() {
				return nil, fmt.Errorf("%s lacks room for %s more", cache, humanize.IBytes(uint64(b.Size)))
			}
			fresh = append(fresh, b.SHA256)
			return os.Create(s.work(b.SHA256))
		})
		if err != nil {
			return err
		}
		for _, sum := range fresh {
			if err := publish(s.work(sum), s.path(blob{SHA256: sum})); err != nil {
				return err
			}
		}
		return s.write(s.manifestPath(hashBytes(data)), data)
	})
	if err != nil {
		return nil, err
	}
	return Open(cache, digest)
}

// readPacked copies each file to what create gives for it, and returns the manifest with its bytes.
func readPacked(packed io.Reader, digest string, create func(blob) (io.WriteCloser, error)) (m manifest, data []byte, err error) {
	r, err := zstd.NewReader(packed, zstd.WithDecoderMaxWindow(packWindow), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return m, nil, err
	}
	defer r.Close()
	if m, data, err = readManifest(r, digest); err != nil {
		return m, nil, err
	}
	for _, b := range m.blobs() {
		w, err := create(b)
		if err != nil {
			return m, nil, err
		}
		hash := sha256.New()
		_, err = io.CopyN(io.MultiWriter(w, hash), r, b.Size)
		if err := errors.Join(err, w.Close()); err != nil {
			return m, nil, fmt.Errorf("reading the image's files: %w", err)
		}
		if hex.EncodeToString(hash.Sum(nil)) != b.SHA256 {
			return m, nil, fmt.Errorf("a file of the image does not have its hash, %s", b.SHA256)
		}
	}
	if _, err := io.CopyN(io.Discard, r, 1); !errors.Is(err, io.EOF) {
		return m, nil, errors.Join(errors.New("the image does not end after its files"), err)
	}
	return m, data, nil
}

func readManifest(r io.Reader, digest string) (m manifest, data []byte, err error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil || length > maxManifest {
		return m, nil, errors.Join(errors.New("this is not a packed image"), err)
	}
	data = make([]byte, length)
	if _, err := io.ReadFull(r, data); err != nil {
		return m, nil, fmt.Errorf("reading the image's manifest: %w", err)
	}
	if got := digestPrefix + hashBytes(data); got != digest {
		return m, nil, fmt.Errorf("the image has the digest %s, and not %s", got, digest)
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, nil, fmt.Errorf("reading the image's manifest: %w", err)
	}
	if err := m.checkVersion(digest); err != nil {
		return m, nil, err
	}
	for _, b := range m.blobs() {
		if !sha256Pattern.MatchString(b.SHA256) || b.Size < 0 || b.Size > MaxPacked || m.size() > MaxPacked {
			return m, nil, fmt.Errorf("the image names no proper files, or is larger than the limit of %s", humanize.IBytes(MaxPacked))
		}
	}
	return m, data, checkName(m.Name)
}
