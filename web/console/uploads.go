package console

import (
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"time"

	"engage/engagement"
)

// An upload is a file that came with a form.
type upload struct {
	name string
	data []byte
}

// uploads returns the files in one of the form's fields.
func (r *request) uploads(field string) (files []upload, err error) {
	form := r.Request().MultipartForm
	if form == nil {
		return nil, nil
	}
	for _, header := range form.File[field] {
		f, err := header.Open()
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(f)
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
		files = append(files, upload{header.Filename, data})
	}
	return files, nil
}

// upload returns the file in the field "file", or nil.
func (r *request) upload() ([]byte, error) {
	files, err := r.uploads("file")
	if len(files) == 0 {
		return nil, err
	}
	return files[0].data, nil
}

func brokenForm() error {
	return engagement.Refuse(engagement.CodeInvalid, "the form did not arrive whole; send it again")
}

// A fileStream gives a form's files as they arrive, for those too large to hold in memory.
type fileStream struct {
	parts *multipart.Reader
	// first was read to find the end of the fields.
	first *multipart.Part
}

// streamForm reads a form's fields, which stand before its files.
func (r *request) streamForm() error {
	req := r.Request()
	req.Body = patientBody{req.Body, http.NewResponseController(r.Response())}
	parts, err := req.MultipartReader()
	if err != nil {
		req.MultipartForm = nil // which MultipartReader has marked as taken
		return r.readForm(smallForm)
	}
	req.Form, r.files.parts = url.Values{}, parts
	req.PostForm = req.Form
	const mostFields, longestField = 20, 256 << 10
	for range mostFields {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			r.files.parts = nil
			return nil
		} else if err != nil {
			break
		}
		if part.FileName() != "" {
			r.files.first = part
			return nil
		}
		value, err := io.ReadAll(io.LimitReader(part, longestField+1))
		if err != nil {
			break
		}
		if len(value) > longestField {
			return engagement.Refuse(engagement.CodeTooLarge, "a field of this form holds at most %s; send a file", size(longestField))
		}
		req.Form.Add(part.FormName(), string(value))
	}
	return brokenForm()
}

// next returns the next file, or nil after the last.
func (s *fileStream) next() (*multipart.Part, error) {
	if first := s.first; first != nil || s.parts == nil {
		s.first = nil
		return first, nil
	}
	part, err := s.parts.NextPart()
	if errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, brokenForm()
	}
	return part, nil
}

// A patientBody may take any time, as long as it keeps coming.
type patientBody struct {
	io.ReadCloser
	control *http.ResponseController
}

func (b patientBody) Read(p []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(time.Minute)) // not every connection has deadlines
	defer b.control.SetReadDeadline(time.Time{})               //nolint:errcheck // as above
	return b.ReadCloser.Read(p)
}
