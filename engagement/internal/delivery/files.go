package delivery

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/internal/safe"
)

// Artifact opens a file that a run left in its output folder.
func (s *Delivery) Artifact(ctx context.Context, a engagement.Actor, id, name string) (engagement.Artifact, io.Reader, error) {
	r, err := s.db.RunFor(ctx, a, engagement.Viewer, id)
	if err != nil {
		return engagement.Artifact{}, nil, err
	}
	i := slices.IndexFunc(r.Artifacts, func(artifact engagement.Artifact) bool { return artifact.Name == name })
	if i < 0 {
		return engagement.Artifact{}, nil, engagement.Refuse(engagement.CodeNotFound, "%s has no artifact %q", id, name)
	}
	return r.Artifacts[i], s.db.OpenBlob(ctx, r.EngagementID, wire.ArtifactBlob(id, i), r.Artifacts[i].Size), nil
}

// Cast writes a run's output so far as an asciicast, version 2, with the time
// at which its worker saw each piece.
func (s *Delivery) Cast(ctx context.Context, a engagement.Actor, id string) (io.ReadCloser, error) {
	r, err := s.db.RunFor(ctx, a, engagement.Viewer, id)
	if err != nil {
		return nil, err
	}
	cast, w := io.Pipe()
	go func() {
		w.CloseWithError(writeCast(w, r.Run, func(after int) ([]engagement.Chunk, error) { return s.db.Chunks(ctx, id, after) }))
	}()
	return cast, nil
}

func writeCast(w io.Writer, run engagement.Run, read func(after int) ([]engagement.Chunk, error)) error {
	size, began := cmp.Or(run.Terminal, &engagement.Terminal{Rows: 24, Columns: 80}), cmp.Or(run.Started, &run.Created)
	lines := json.NewEncoder(w)
	err := lines.Encode(txn.Fields{
		"version": 2, "width": size.Columns, "height": size.Rows, "timestamp": began.Unix(),
		"title": run.ID, "command": engagement.CommandLine(run.Argv),
	})
	// An event holds text, so a character that two chunks share waits for its end.
	held := map[engagement.Stream]string{}
	for after := 0; err == nil; {
		var chunks []engagement.Chunk
		if chunks, err = read(after); len(chunks) == 0 {
			break
		}
		for _, chunk := range chunks {
			var text string
			text, held[chunk.Stream] = safe.Whole(held[chunk.Stream] + string(chunk.Data))
			if run.Terminal == nil {
				text = strings.ReplaceAll(text, "\n", "\r\n") // as a terminal would have
			}
			if err := lines.Encode([]any{max(chunk.At.Sub(*began).Seconds(), 0), "o", text}); err != nil {
				return err
			}
			after = chunk.Number
		}
	}
	return err
}
