package depot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"engage/engagement/internal/wire"
)

// S3 names a bucket of a service that speaks S3.
type S3 struct {
	// URL is https://HOST/BUCKET, and may go on with a folder.
	URL string
	// Region is asked of the service if it is empty.
	Region                             string
	AccessKey, SecretKey, SessionToken string
}

// A bucket keeps a parcel's first part as the object FOLDER/first/PARCEL, and the others
// as FOLDER/rest/PARCEL.PART. So listing the parcels takes one entry for each, and
// no folder of their own, which some services go on listing when it is empty.
type bucket struct {
	client       *minio.Client
	name, folder string
}

func openBucket(c S3, folder string) (*bucket, error) {
	u, err := url.Parse(c.URL)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || u.RawQuery != "" || strings.Trim(u.Path, "/") == "" {
		return nil, errors.New("the snapshot store must be a URL such as https://s3.example.com/BUCKET/FOLDER, with no credentials in it")
	}
	if c.AccessKey == "" || c.SecretKey == "" {
		return nil, errors.New("the snapshot store needs an access key and its secret, in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	client, err := minio.New(u.Host, &minio.Options{
		Creds: credentials.NewStaticV4(c.AccessKey, c.SecretKey, c.SessionToken), Secure: u.Scheme == "https", Region: c.Region,
		MaxRetries: 2, // workers ask again
	})
	if err != nil {
		return nil, fmt.Errorf("the snapshot store: %w", err)
	}
	name, within, _ := strings.Cut(strings.Trim(u.Path, "/"), "/")
	return &bucket{client, name, path.Join(within, folder) + "/"}, nil
}

func (b *bucket) object(parcel string, part int) string {
	if part == 0 {
		return b.folder + "first/" + parcel
	}
	return fmt.Sprintf("%srest/%s.%d", b.folder, parcel, part)
}

func (b *bucket) Put(ctx context.Context, parcel string, part int, data []byte) error {
	_, err := b.client.PutObject(ctx, b.name, b.object(parcel, part), bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{SendContentMd5: true})
	return err
}

func (b *bucket) Get(ctx context.Context, parcel string, part int) ([]byte, error) {
	object, err := b.client.GetObject(ctx, b.name, b.object(parcel, part), minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	defer object.Close()
	data, err := io.ReadAll(io.LimitReader(object, 2*wire.ParcelPartSize))
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fs.ErrNotExist
	}
	return data, err
}

func (b *bucket) Remove(ctx context.Context, parcel string) error {
	objects, err := b.list(ctx, b.folder+"rest/"+parcel+".")
	for _, object := range append(objects, b.object(parcel, 0)) {
		if err == nil {
			err = b.client.RemoveObject(ctx, b.name, object, minio.RemoveObjectOptions{})
		}
	}
	return err
}

func (b *bucket) List(ctx context.Context) (parcels []string, _ error) {
	objects, err := b.list(ctx, b.folder+"first/")
	for _, object := range objects {
		parcels = append(parcels, path.Base(object))
	}
	return parcels, err
}

func (b *bucket) list(ctx context.Context, prefix string) (keys []string, _ error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix}) {
		if object.Err != nil {
			return nil, object.Err
		}
		if object.Key != prefix {
			keys = append(keys, object.Key)
		}
	}
	return keys, ctx.Err() // the library ends a listing in silence
}
