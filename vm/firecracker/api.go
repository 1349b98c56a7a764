//go:build linux

package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"

	sdk "github.com/firecracker-microvm/firecracker-go-sdk"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"
	"github.com/go-openapi/runtime"
	openapi "github.com/go-openapi/runtime/client"
	"github.com/go-openapi/strfmt"

	"engage/vm/internal/backend"
	"engage/vm/internal/wire"
)

// maxAnswer bounds what is read from a VMM, which a guest may have taken over.
const maxAnswer = 64 << 10

// A client makes the requests of one call on the back end.
type client struct {
	ctx context.Context
	sdk *sdk.Client
}

// connect gives the SDK another transport. Its own allows a pause 500 ms, which
// a busy host overruns, and never closes a connection, of which Firecracker
// takes ten.
func connect(ctx context.Context, vm *backend.VM) client {
	socket := filepath.Join(vm.Dir, socketFile)
	requests := openapi.NewWithClient("localhost", "/", []string{"http"}, &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DisableKeepAlives:  true,
			DisableCompression: true,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				conn, err := dial(ctx, socket)
				if err != nil {
					return nil, err
				}
				return boundedConn{conn, io.LimitReader(conn, maxAnswer)}, nil
			},
		},
	})
	ops := operations.New(transport{ctx, requests}, strfmt.Default)
	return client{ctx, sdk.NewClient(socket, nil, false, sdk.WithOpsClient(ops))}
}

func dial(ctx context.Context, socket string) (conn *net.UnixConn, err error) {
	err = backend.ShortPath(socket, func(path string) error {
		c, err := new(net.Dialer).DialContext(ctx, "unix", path)
		conn, _ = c.(*net.UnixConn)
		return err
	})
	return conn, err
}

type boundedConn struct {
	net.Conn
	answer io.Reader
}

func (c boundedConn) Read(p []byte) (int, error) { return c.answer.Read(p) }

// A transport sends each request under the caller's deadline and no other.
type transport struct {
	ctx      context.Context
	requests *openapi.Runtime
}

func (t transport) Submit(op *runtime.ClientOperation) (any, error) {
	params := op.Params
	op.Params = runtime.ClientRequestWriterFunc(func(r runtime.ClientRequest, formats strfmt.Registry) error {
		return errors.Join(params.WriteToRequest(r, formats), r.SetTimeout(0))
	})
	result, err := t.requests.SubmitContext(t.ctx, op)
	var refusal interface{ GetPayload() *models.Error }
	switch {
	case err == nil:
		return result, nil
	case t.ctx.Err() != nil:
		err = context.Cause(t.ctx)
	case errors.As(err, &refusal) && refusal.GetPayload() != nil:
		err = fmt.Errorf("%.500q", refusal.GetPayload().FaultMessage)
	default:
		err = fmt.Errorf("%.500q", err.Error())
	}
	return nil, fmt.Errorf("firecracker: %s %s: %w", op.Method, op.PathPattern, err)
}

func (c client) ping() error {
	_, err := c.sdk.GetInstanceInfo(c.ctx)
	return err
}

func (c client) boot(vm *backend.VM) error {
	machine := &models.MachineConfiguration{VcpuCount: new(int64(vm.CPUs)), MemSizeMib: new(int64(vm.MemoryMiB))}
	if _, err := c.sdk.PutMachineConfiguration(c.ctx, machine); err != nil {
		return err
	}
	// A reset through the keyboard controller is what makes Firecracker exit.
	source := &models.BootSource{KernelImagePath: new("/" + kernelFile), InitrdPath: "/" + initramfsFile, BootArgs: vm.KernelArgs + " reboot=k"}
	if _, err := c.sdk.PutGuestBootSource(c.ctx, source); err != nil {
		return err
	}
	// The guest names disks in this order. Its agent mounts the root itself.
	for _, drive := range []*models.Drive{
		{DriveID: new("root"), PathOnHost: new("/" + rootDiskFile), IsRootDevice: new(false), IsReadOnly: new(true)},
		{DriveID: new("scratch"), PathOnHost: new("/" + diskFile), IsRootDevice: new(false), IsReadOnly: new(false)},
	} {
		if _, err := c.sdk.PutGuestDriveByID(c.ctx, *drive.DriveID, drive); err != nil {
			return err
		}
	}
	link := &models.NetworkInterface{IfaceID: new("link"), HostDevName: &vm.Tap, GuestMac: wire.GuestMAC}
	if _, err := c.sdk.PutGuestNetworkInterfaceByID(c.ctx, *link.IfaceID, link); err != nil {
		return err
	}
	_, err := c.sdk.CreateSyncAction(c.ctx, &models.InstanceActionInfo{ActionType: new(models.InstanceActionInfoActionTypeInstanceStart)})
	return err
}

// load maps the saved memory privately, so its forks share the pages that they
// have not changed.
func (c client) load() error {
	_, err := c.sdk.LoadSnapshot(c.ctx, &models.SnapshotLoadParams{
		SnapshotPath: new("/" + stateFile), MemFilePath: new("/" + memoryFile), ResumeVM: true,
	})
	return err
}

func (c client) save() error {
	_, err := c.sdk.CreateSnapshot(c.ctx, &models.SnapshotCreateParams{
		SnapshotPath: new("/" + outboxDir + "/" + stateFile), MemFilePath: new("/" + outboxDir + "/" + memoryFile),
		SnapshotType: models.SnapshotCreateParamsSnapshotTypeFull,
	})
	return err
}

func (c client) pause() error  { return c.setState(models.VMStatePaused) }
func (c client) resume() error { return c.setState(models.VMStateResumed) }

func (c client) setState(state string) error {
	_, err := c.sdk.PatchVM(c.ctx, &models.VM{State: &state})
	return err
}
