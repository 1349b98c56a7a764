package upkeep

import (
	"context"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/wire"
)

// An Image is a published toolkit.
type Image struct {
	Name, Digest string
	// Upload names its parts.
	Upload    string
	Size      int64
	Container *engagement.Container
	Publisher string
	Published time.Time
}

// Images reads the published toolkits.
func (q Queries) Images(ctx context.Context) ([]Image, error) {
	return pg.Values[Image](ctx, q.conn, `SELECT name, digest, upload, size, container, publisher, published FROM images ORDER BY name`)
}

// ImageDigests returns the digest of each published toolkit, by its name.
func (q Queries) ImageDigests(ctx context.Context) (map[string]string, error) {
	return pg.Scalar[map[string]string](ctx, q.conn, `SELECT coalesce(jsonb_object_agg(name, digest), '{}') FROM images`)
}

// AddImagePart stores a part of an upload.
func (q Queries) AddImagePart(ctx context.Context, upload string, part int, data []byte) error {
	return pg.Exec(ctx, q.conn, `INSERT INTO image_parts (upload, part, data) VALUES ($1, $2, $3)`, upload, part, data)
}

// ImagePart reads a part of a published image. The one after the last is empty.
func (q Queries) ImagePart(ctx context.Context, ref wire.ImagePart) ([]byte, error) {
	return pg.Scalar[[]byte](ctx, q.conn, `SELECT p.data FROM images i LEFT JOIN image_parts p ON p.upload = i.upload AND p.part = $2 WHERE i.digest = $1`, ref.Digest, ref.Part)
}

// RemoveUpload removes an upload's parts unless an image has them, and with them
// those that a server which died has left for a day.
func (q Queries) RemoveUpload(ctx context.Context, upload string) error {
	return pg.Exec(ctx, q.conn, `DELETE FROM image_parts WHERE (upload = $1 OR stored < now() - interval '1 day') AND upload NOT IN (SELECT upload FROM images)`, upload)
}

// SaveImage publishes an image, in place of any of its name.
func (tx Tx) SaveImage(ctx context.Context, i Image) error {
	if _, err := tx.RemoveImage(ctx, i.Name); err != nil {
		return err
	}
	return pg.Exec(ctx, tx.conn, `INSERT INTO images (name, digest, upload, size, container, publisher, published) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		i.Name, i.Digest, i.Upload, i.Size, i.Container, i.Publisher, i.Published)
}

// RemoveImage removes a published image with its parts, and reports whether there was one.
func (tx Tx) RemoveImage(ctx context.Context, name string) (bool, error) {
	// Without the lock, two that publish at once would both find no image to replace.
	if err := pg.Exec(ctx, tx.conn, `LOCK images IN EXCLUSIVE MODE`); err != nil {
		return false, err
	}
	return pg.Scalar[bool](ctx, tx.conn, `WITH gone AS (DELETE FROM images WHERE name = $1 RETURNING upload),
		parts AS (DELETE FROM image_parts WHERE upload IN (SELECT upload FROM gone)) SELECT count(*) > 0 FROM gone`, name)
}
