//go:build linux

package qemu

import (
	"encoding/binary"
	"errors"
	"os"
)

// createLayer makes an empty qcow2 image, as QEMU's docs/interop/qcow2 specifies
// version 2. Running qemu-img for it would add a process to every restore. The
// image names no backing file: the command line does. Its four clusters hold the
// header, the refcount table, one refcount block and the L1 table, which in one
// cluster covers 4 TiB.
func createLayer(path string, size int64) (*os.File, error) {
	const (
		clusterBits = 16
		cluster     = 1 << clusterBits
		perL1Entry  = cluster / 8 * cluster
	)
	be := binary.BigEndian
	header := make([]byte, 72)
	copy(header, "QFI\xfb")
	be.PutUint32(header[4:], 2)
	be.PutUint32(header[20:], clusterBits)
	be.PutUint64(header[24:], uint64(size))
	be.PutUint32(header[36:], uint32((size+perL1Entry-1)/perL1Entry))
	be.PutUint64(header[40:], 3*cluster) // the L1 table
	be.PutUint64(header[48:], 1*cluster) // the refcount table
	be.PutUint32(header[56:], 1)         // and its clusters

	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	err = f.Truncate(4 * cluster)
	for i, data := range [][]byte{header, be.AppendUint64(nil, 2*cluster), {0, 1, 0, 1, 0, 1, 0, 1}} {
		_, failed := f.WriteAt(data, int64(i)*cluster)
		err = errors.Join(err, failed)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
