package engagement

import "time"

// An Attachment is a screenshot or another file that belongs to a finding.
type Attachment struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Caption string    `json:"caption,omitempty"`
	Type    string    `json:"type" doc:"image/png or image/jpeg for a picture, which has been decoded to its end; application/octet-stream for all else."`
	Width   int       `json:"width,omitempty" doc:"Of a picture, in pixels."`
	Height  int       `json:"height,omitempty"`
	Size    int64     `json:"size"`
	SHA256  string    `json:"sha256"`
	Actor   string    `json:"actor"`
	Created time.Time `json:"created"`
}

// MaxAttachmentBytes is the size of the largest attachment.
const MaxAttachmentBytes = 20 << 20

// AttachmentTooLarge refuses a file of more than [MaxAttachmentBytes].
func AttachmentTooLarge(name string) error {
	return Refuse(CodeTooLarge, "%s holds more than %d MiB, which is the limit for an attachment", name, MaxAttachmentBytes>>20)
}

// An AttachmentRequest says what a file is.
type AttachmentRequest struct {
	Name    string `query:"name" required:"true" maxLength:"255" doc:"The file's name."`
	Caption string `query:"caption" maxLength:"1000" doc:"One line of plain text."`
}

// IsPicture reports whether a page or a report can show the attachment.
func (a Attachment) IsPicture() bool { return a.Width > 0 }
