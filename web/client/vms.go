package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"engage/engagement"
)

// CreateVMs queues VMs that stay: fresh ones, or forks of a snapshot.
func (c *Client) CreateVMs(ctx context.Context, name string, req engagement.VMRequest) ([]engagement.VM, error) {
	page, err := post[engagement.Page[engagement.VM]](ctx, c, at("/engagements/%s/vms", name), req)
	return page.Items, err
}

// VMs lists an engagement's VMs.
func (c *Client) VMs(ctx context.Context, name string, f engagement.VMFilter) (engagement.Page[engagement.VM], error) {
	return get[engagement.Page[engagement.VM]](ctx, c, at("/engagements/%s/vms", name), query{"all": f.All, "label": f.Labels}.with(f.Paging))
}

// VM returns a VM. If it has not started, it waits up to the given time for
// that, which is at most a minute.
func (c *Client) VM(ctx context.Context, id string, wait time.Duration) (engagement.VM, error) {
	return get[engagement.VM](ctx, c, at("/vms/%s", id), query{"wait": wait})
}

// RemoveVM ends a VM. Its runs and flows stay.
func (c *Client) RemoveVM(ctx context.Context, id string) (engagement.VM, error) {
	return call[engagement.VM](ctx, c, http.MethodDelete, at("/vms/%s", id), nil, nil)
}

// ExtendVM gives a VM a new time to live, counted from now.
func (c *Client) ExtendVM(ctx context.Context, id string, req engagement.Extension) (engagement.VM, error) {
	return post[engagement.VM](ctx, c, at("/vms/%s/extend", id), req)
}

// CopyIn unpacks a tar archive in a guest's folder.
func (c *Client) CopyIn(ctx context.Context, vm, dir string, archive io.Reader) error {
	resp, err := c.send(ctx, http.MethodPut, at("/vms/%s/files", vm), query{"path": dir}, http.Header{"Content-Type": {"application/x-tar"}}, archive)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// CopyOut returns a tar archive of a guest's file, or of what a folder holds.
func (c *Client) CopyOut(ctx context.Context, vm, path string) (io.ReadCloser, error) {
	return c.download(ctx, at("/vms/%s/files", vm), query{"path": path})
}

// Stat describes a guest's file or folder.
func (c *Client) Stat(ctx context.Context, vm, path string) (engagement.FileInfo, error) {
	return get[engagement.FileInfo](ctx, c, at("/vms/%s/stat", vm), query{"path": path})
}

// ReadFile returns the contents of a guest's file, if the user may read it. No user is root.
func (c *Client) ReadFile(ctx context.Context, vm, path, user string) (io.ReadCloser, error) {
	return c.download(ctx, at("/vms/%s/file", vm), query{"path": path, "user": user})
}

// WriteFile writes a guest's file in place, and makes its folders, with the user's rights.
func (c *Client) WriteFile(ctx context.Context, vm, path, user string, contents io.Reader) error {
	resp, err := c.send(ctx, http.MethodPut, at("/vms/%s/file", vm), query{"path": path, "user": user}, http.Header{"Content-Type": {"application/octet-stream"}}, contents)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// LeftOut reads what follows the end of an archive from CopyOut: a list of what it lacks.
func LeftOut(rest io.Reader) (left []engagement.Omission, err error) {
	if err := json.NewDecoder(rest).Decode(&left); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("read the list of what was left out: %w", err)
	}
	return left, nil
}

// Dial makes a TCP connection from inside a guest to HOST:PORT.
func (c *Client) Dial(ctx context.Context, vm, address string) (io.ReadWriteCloser, error) {
	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"engage-tunnel/1"}}
	resp, err := c.send(ctx, http.MethodPost, at("/vms/%s/connections", vm), query{"address": address}, header, nil)
	if err != nil {
		return nil, err
	}
	conn, ok := resp.Body.(io.ReadWriteCloser)
	if !ok || resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body.Close()
		return nil, errors.New("the connection was not upgraded; a proxy in front of the server must pass on the Upgrade header")
	}
	return conn, nil
}

// Snapshot saves a VM's memory, processes and disk. The VM goes on.
func (c *Client) Snapshot(ctx context.Context, vm string, req engagement.SnapshotRequest) (engagement.Snapshot, error) {
	return post[engagement.Snapshot](ctx, c, at("/vms/%s/snapshots", vm), req)
}

// SnapshotInfo returns one snapshot.
func (c *Client) SnapshotInfo(ctx context.Context, id string) (engagement.Snapshot, error) {
	return get[engagement.Snapshot](ctx, c, at("/snapshots/%s", id), nil)
}

// Snapshots lists an engagement's snapshots.
func (c *Client) Snapshots(ctx context.Context, name string, p engagement.Paging) (engagement.Page[engagement.Snapshot], error) {
	return get[engagement.Page[engagement.Snapshot]](ctx, c, at("/engagements/%s/snapshots", name), query{}.with(p))
}

// DestroySnapshot frees a snapshot that no living branch needs.
func (c *Client) DestroySnapshot(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, at("/snapshots/%s", id), nil)
}
