package mcp

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"time"

	"engage/engagement"
	"engage/web/client"
)

// A part chooses a piece of a text that may be long.
type part struct {
	Offset int64 `json:"offset,omitempty" jsonschema:"The byte to start at: the next_offset of the result before."`
}

// read returns the part of r under a key.
func (p part) read(key string, r io.Reader) (any, error) {
	const limit = 2 * maxText
	from := max(p.Offset, 0)
	if _, err := io.CopyN(io.Discard, r, from); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, limit+4)) // the rest of a character, which shows that there is more
	text, used := visible(string(data), limit)
	out := result{key: text}
	if used < len(data) {
		out["next_offset"] = from + int64(used)
	}
	return out, err
}

const escapes = ` Bytes that are not visible text are shown as \xNN.`

func (t tools) files() {
	add(t, "read_artifact", reads, "Read a file that a run left in /engage/out."+escapes, func(ctx context.Context, c *client.Client, in struct {
		Run  string `json:"run"`
		Name string `json:"name"`
		part
	}) (any, error) {
		body, err := c.Artifact(ctx, in.Run, in.Name)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		return in.read("untrusted_text", body)
	})
	add(t, "read_file", reads, "Read a file in a VM that stays. To list a folder, exec ls."+escapes, func(ctx context.Context, c *client.Client, in struct {
		guestFile
		part
	}) (any, error) {
		body, err := c.CopyOut(ctx, in.VM, in.Path)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		archive := tar.NewReader(body)
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			if left, _ := client.LeftOut(body); len(left) == 1 && left[0].Name == path.Base(in.Path) && !left[0].Special {
				return nil, engagement.Refuse(engagement.CodeInvalid, "%q is left out: %s", in.Path, left[0].Reason)
			}
		}
		if err != nil || h.Typeflag != tar.TypeReg || path.Clean(h.Name) != path.Base(in.Path) {
			return nil, engagement.Refuse(engagement.CodeInvalid, "%q is not a plain file", in.Path)
		}
		return in.read("untrusted_text", archive)
	})
	add(t, "write_file", destroys, "Write a text file in a VM that stays, in place of any that is there.", func(ctx context.Context, c *client.Client, in struct {
		guestFile
		Text       string `json:"text"`
		Executable bool   `json:"executable,omitempty"`
	}) (any, error) {
		dir, name := path.Split(in.Path)
		if name == "" || name == "." || name == ".." {
			return nil, engagement.Refuse(engagement.CodeInvalid, "%q is no path of a file", in.Path)
		}
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(in.Text)), ModTime: time.Now()}
		if in.Executable {
			header.Mode = 0o755
		}
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		err := w.WriteHeader(header)
		if err == nil {
			_, err = io.WriteString(w, in.Text)
		}
		if errors.Join(err, w.Close()) != nil {
			return nil, engagement.Refuse(engagement.CodeInvalid, "%q cannot name a file", name)
		}
		return result{"bytes": len(in.Text)}, c.CopyIn(ctx, in.VM, path.Clean(dir), &archive)
	})
}

type guestFile struct {
	VM   string `json:"vm"`
	Path string `json:"path" jsonschema:"Absolute, or relative to /engage."`
}
