package egress

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"engage/internal/disk"
)

// A guard's folder holds:
//
//	lock                      held by the one process that has it open
//	stopped                   exists during a local stop
//	ENGAGEMENT.pin            the ways out to which an engagement on the host's routes is held
//	networks/ID/ns            the VM's namespace, as a mount
//	networks/ID/network.json  a networkRecord
//	networks/ID.tools/        the same, for the way to the tool sources
//	hubs/KEY/ns, uplink       the hub's namespace, and that of its uplink
//	hubs/KEY/hub.json         a hubRecord
//
// A record is written before what it describes is made, and removed after it.
// None but a pin is synced: what they describe does not survive a reboot either.
const (
	networksDir, hubsDir = "networks", "hubs"
	recordVersion        = 1
)

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)

func networkDir(dir, id string) (string, error) {
	if !validID.MatchString(id) {
		return "", fmt.Errorf("%q cannot name a network: use up to 128 letters, digits, dots, dashes and underscores", id)
	}
	return filepath.Join(dir, networksDir, id), nil
}

func names(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var list []string
	for _, e := range entries {
		if e.IsDir() {
			list = append(list, e.Name())
		}
	}
	return list, err
}

func writeRecord(path string, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return disk.Swap(path, data)
}

// readRecord takes an empty file, which a power cut can leave, as a missing one.
func readRecord(path string, record any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	} else if len(data) == 0 {
		return fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	}
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err == nil && head.Version > recordVersion {
		return fmt.Errorf("%s has format %d, from a newer engage: upgrade this one", path, head.Version)
	}
	if err := json.Unmarshal(data, record); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
