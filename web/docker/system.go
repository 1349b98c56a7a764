package docker

import (
	"io"
	"net/http"
)

// The API is that of Docker 25, the oldest that every current client accepts.
const (
	apiVersion    = "1.44"
	engineVersion = "25.0.0-engage"
)

func ping(w http.ResponseWriter, _ *http.Request) error {
	_, _ = io.WriteString(w, "OK") // a client that has left needs no answer
	return nil
}

func version(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, http.StatusOK, map[string]any{
		"Platform": map[string]string{"Name": "engage"},
		"Version":  engineVersion, "ApiVersion": apiVersion, "MinAPIVersion": "1.24", "Os": "linux", "Arch": "amd64",
	})
}

func (d *daemon) info(w http.ResponseWriter, r *http.Request) error {
	images, err := d.Client.Images(r.Context())
	if err != nil {
		return err
	}
	d.mu.Lock()
	all, running := len(d.containers), 0
	for _, c := range d.containers {
		if c.running() != nil {
			running++
		}
	}
	d.mu.Unlock()
	return reply(w, http.StatusOK, map[string]any{
		"ID": d.id, "Name": "engage-" + d.Engagement, "ServerVersion": engineVersion, "Driver": "engage",
		"OperatingSystem": "engage", "OSType": "linux", "Architecture": "x86_64", "MemoryLimit": true,
		"Containers": all, "ContainersRunning": running, "ContainersPaused": 0, "ContainersStopped": all - running, "Images": len(images),
		"Swarm": map[string]string{"LocalNodeState": "inactive"},
	})
}
