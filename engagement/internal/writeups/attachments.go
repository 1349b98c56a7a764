package writeups

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
)

// Limits on attachments.
const (
	maxAttachments = 100 // of one finding
	maxPixels      = 40_000_000
	maxCaption     = 1000
	maxAttached    = 2 << 30   // bytes, in an engagement
	maxOnDrafts    = 256 << 20 // of those, so that no agent takes the people's room
)

// decoding bounds the pictures that this process holds decoded at once.
var decoding = make(chan struct{}, 1)

// Attach adds a file to a finding, and puts its hash into the log. The same file again changes only its caption.
func (s *Writeups) Attach(ctx context.Context, a engagement.Actor, id string, req engagement.AttachmentRequest, file io.Reader) (engagement.Attachment, error) {
	f, err := results.FindingFor(ctx, s.db, a, engagement.Agent, id)
	if err != nil {
		return engagement.Attachment{}, err
	}
	row := &inventory.Attachment{EngagementID: f.EngagementID, Finding: id}
	row.ID, row.Actor, row.Name = txn.NewID("att"), a.Name, oneLine(req.Name[strings.LastIndexAny(req.Name, `/\`)+1:])
	data, err := s.receive(ctx, row, file)
	if err != nil {
		return engagement.Attachment{}, err
	}
	err = s.change(ctx, a, id, func(st *step) (err error) {
		if i := slices.IndexFunc(st.finding.Attachments, func(old engagement.Attachment) bool { return old.SHA256 == row.SHA256 }); i >= 0 {
			if row.Attachment = st.finding.Attachments[i]; req.Caption == "" {
				return nil
			}
			return st.caption(ctx, row, req.Caption)
		}
		if row.Caption, err = checkCaption(ctx, st.tx, req.Caption); err != nil {
			return err
		}
		return st.attach(ctx, row, data)
	})
	return row.Attachment, err
}

// receive reads a file, and fills in what it is.
func (s *Writeups) receive(ctx context.Context, row *inventory.Attachment, file io.Reader) ([]byte, error) {
	if row.Name == "" || len(row.Name) > 255 {
		return nil, txn.Invalid("give a file, with a name of 1 to 255 bytes")
	}
	data, err := io.ReadAll(io.LimitReader(file, engagement.MaxAttachmentBytes+1))
	switch {
	case err != nil:
		return nil, txn.Invalid("%s did not arrive whole, and was not attached: %v", row.Name, err)
	case len(data) == 0:
		return nil, txn.Invalid("%s is empty", row.Name)
	case len(data) > engagement.MaxAttachmentBytes:
		return nil, engagement.AttachmentTooLarge(row.Name)
	}
	if err := txn.InTurn(ctx, decoding, func() error { return examine(&row.Attachment, data) }); err != nil {
		return nil, err
	}
	known, err := s.db.KnownSecrets(ctx, s.db.Queries, row.EngagementID)
	if err != nil {
		return nil, fmt.Errorf("reading the secrets to redact: %w", err)
	}
	if row.Name = known.Words(row.Name); !row.IsPicture() && !known.Empty() {
		data, _ = io.ReadAll(known.Reader(bytes.NewReader(data))) // memory does not fail
	}
	row.Size, row.SHA256 = int64(len(data)), fmt.Sprintf("%x", sha256.Sum256(data))
	return data, nil
}

// pictures are the kinds that every browser and word processor shows.
var pictures = map[string]struct {
	name    string
	measure func(io.Reader) (image.Config, error)
	decode  func(io.Reader) (image.Image, error)
}{
	"image/png":  {"PNG", png.DecodeConfig, png.Decode},
	"image/jpeg": {"JPEG", jpeg.DecodeConfig, jpeg.Decode},
}

// examine decodes a picture to its end, so that a broken one is refused now and not when the report is due.
func examine(a *engagement.Attachment, data []byte) error {
	a.Type = http.DetectContentType(data)
	kind, isPicture := pictures[a.Type]
	if !isPicture {
		if slices.Contains([]string{".png", ".jpg", ".jpeg"}, strings.ToLower(path.Ext(a.Name))) {
			return txn.Invalid("%s is no PNG or JPEG picture, though it is named as one (it reads as %s); save it again as PNG", a.Name, a.Type)
		}
		a.Type = "application/octet-stream"
		return nil
	}
	size, err := kind.measure(bytes.NewReader(data))
	if pixels := int64(size.Width) * int64(size.Height); err == nil && (pixels == 0 || pixels > maxPixels) {
		return engagement.Refuse(engagement.CodeTooLarge, "%s has %d × %d pixels, and a picture has from 1 to %d million; crop it", a.Name, size.Width, size.Height, maxPixels/1_000_000)
	}
	if err == nil {
		_, err = kind.decode(bytes.NewReader(data))
	}
	if err != nil {
		return txn.Invalid("%s is a %s picture that is damaged or cut short (%v); save it again", a.Name, kind.name, err)
	}
	a.Width, a.Height = size.Width, size.Height
	return nil
}

func checkCaption(ctx context.Context, tx *txn.Tx, caption string) (string, error) {
	if caption = oneLine(caption); len(caption) > maxCaption {
		return "", txn.Invalid("a caption is at most %d bytes", maxCaption)
	}
	err := tx.Conceal(ctx, &caption)
	return caption, err
}

func (st *step) attach(ctx context.Context, row *inventory.Attachment, data []byte) error {
	tx := st.tx
	st.changed("attachments", "", row.Name)
	if err := st.save(ctx); err != nil {
		return err
	}
	switch held, err := tx.AttachedBytes(ctx, row.EngagementID); {
	case err != nil:
		return err
	case len(st.finding.Attachments) >= maxAttachments:
		return engagement.Refuse(engagement.CodeTooLarge, "%s has %d attachments, which is the limit", row.Finding, maxAttachments)
	case held.Total+row.Size > maxAttached:
		return engagement.Refuse(engagement.CodeTooLarge, "an engagement's attachments hold at most %d GiB; detach some", maxAttached>>30)
	case st.finding.Draft && held.OnDrafts+row.Size > maxOnDrafts:
		return engagement.Refuse(engagement.CodeTooLarge, "the attachments of drafts hold at most %d MiB; have some confirmed, or detach some", maxOnDrafts>>20)
	}
	row.Created = tx.Now
	if err := tx.AddAttachment(ctx, row); err != nil {
		return err
	}
	if err := tx.AddBlobAs(ctx, row.EngagementID, row.ID, data); err != nil {
		return err
	}
	// The log holds the hash and not the bytes, so the wrong screenshot can be taken back.
	return tx.Record(ctx, "finding.attached", row.Finding, logged(row))
}

func logged(a *inventory.Attachment) txn.Fields {
	return txn.Fields{"attachment": a.ID, "name": a.Name, "size": a.Size, "sha256": a.SHA256}
}

func (st *step) caption(ctx context.Context, row *inventory.Attachment, text string) error {
	text, err := checkCaption(ctx, st.tx, text)
	if err != nil || text == row.Caption {
		return err
	}
	st.changed("caption", row.Caption, text)
	row.Caption = text
	if err := st.commit(ctx); err != nil {
		return err
	}
	return st.tx.SaveCaption(ctx, row)
}

func (s *Writeups) attachmentFor(ctx context.Context, a engagement.Actor, role engagement.Role, id string) (*inventory.Attachment, error) {
	row, err := txn.Reach(a, role, "attachment", id,
		func() (*inventory.Attachment, error) { return s.db.Attachment(ctx, id) },
		func(row *inventory.Attachment) string { return row.EngagementID })
	if err != nil {
		return nil, err
	}
	if _, err := results.FindingFor(ctx, s.db, a, role, row.Finding); err != nil {
		return nil, err
	}
	return row, nil
}

// changeAttachment runs f on an attachment as it is under the lock.
func (s *Writeups) changeAttachment(ctx context.Context, a engagement.Actor, id string, f func(*step, *inventory.Attachment) error) (engagement.Attachment, error) {
	row, err := s.attachmentFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return engagement.Attachment{}, err
	}
	err = s.change(ctx, a, row.Finding, func(st *step) error {
		i := slices.IndexFunc(st.finding.Attachments, func(held engagement.Attachment) bool { return held.ID == id })
		if i < 0 {
			return engagement.Refuse(engagement.CodeNotFound, "there is no attachment %q", id)
		}
		row.Attachment = st.finding.Attachments[i]
		return f(st, row)
	})
	return row.Attachment, err
}

// AttachmentFile opens an attachment.
func (s *Writeups) AttachmentFile(ctx context.Context, a engagement.Actor, id string) (engagement.Attachment, io.Reader, error) {
	row, err := s.attachmentFor(ctx, a, engagement.Viewer, id)
	if err != nil {
		return engagement.Attachment{}, nil, err
	}
	return row.Attachment, s.db.OpenAttachment(ctx, row.EngagementID, row.Attachment), nil
}

// Caption gives an attachment another caption.
func (s *Writeups) Caption(ctx context.Context, a engagement.Actor, id, caption string) (engagement.Attachment, error) {
	return s.changeAttachment(ctx, a, id, func(st *step, row *inventory.Attachment) error { return st.caption(ctx, row, caption) })
}

// Detach removes an attachment and erases its bytes. Its hash stays in the log.
func (s *Writeups) Detach(ctx context.Context, a engagement.Actor, id string) (engagement.Attachment, error) {
	return s.changeAttachment(ctx, a, id, func(st *step, row *inventory.Attachment) error {
		st.changed("attachments", row.Name, "")
		if err := st.save(ctx); err != nil {
			return err
		}
		if err := st.tx.DropAttachment(ctx, row); err != nil {
			return err
		}
		return st.tx.Record(ctx, "finding.detached", row.Finding, logged(row))
	})
}
