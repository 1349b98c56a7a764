package document

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/jpeg"
	_ "image/png" // for image.Decode

	"github.com/klauspost/compress/zlib"
	"golang.org/x/image/draw"
)

const (
	maxPixels = 50_000_000
	// A wider picture is scaled down, to what is still over 300 dots an inch on a page.
	maxWidth = 2600
)

// A Picture is 8-bit RGB, as a PNG or a JPEG. It has been decoded and encoded
// again, so nothing of its file but the pixels reaches the client.
type Picture struct {
	Width, Height int
	// Format is "png" or "jpeg".
	Format string
	File   []byte
	// Stream is the part of File that a PDF takes: a PNG's compressed rows, or all of a JPEG.
	Stream []byte
}

// ReadPicture reads a PNG or a JPEG.
func ReadPicture(file []byte) (*Picture, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("it cannot be read as a picture: %w", err)
	}
	if pixels := int64(config.Width) * int64(config.Height); pixels == 0 || pixels > maxPixels {
		return nil, fmt.Errorf("it is %d by %d pixels, and a picture has from 1 to %d million", config.Width, config.Height, maxPixels/1_000_000)
	}
	decoded, _, err := image.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	}
	flat := shrink(onWhite(decoded))
	if format != "jpeg" {
		return encodePNG(flat)
	}
	flat = upright(flat, orientation(file))
	var out bytes.Buffer
	err = jpeg.Encode(&out, flat, &jpeg.Options{Quality: 90})
	return &Picture{flat.Rect.Dx(), flat.Rect.Dy(), "jpeg", out.Bytes(), out.Bytes()}, err
}

// Fit returns the picture's size in points, at 110 dots an inch or as large as fits.
func (p *Picture) Fit(width, height float64) (w, h float64) {
	scale := min(72.0/110, width/float64(p.Width), height/float64(p.Height))
	return scale * float64(p.Width), scale * float64(p.Height)
}

func onWhite(m image.Image) *image.RGBA {
	switch m := m.(type) {
	case *image.RGBA:
		if m.Opaque() {
			return m
		}
	case *image.NRGBA:
		if m.Opaque() {
			return (*image.RGBA)(m)
		}
	}
	flat := image.NewRGBA(image.Rectangle{Max: m.Bounds().Size()})
	draw.Draw(flat, flat.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(flat, flat.Rect, m, m.Bounds().Min, draw.Over)
	return flat
}

// shrink halves a picture until it is narrow enough. At a half, this scaler takes the mean of four pixels.
func shrink(m *image.RGBA) *image.RGBA {
	for m.Rect.Dx() > maxWidth {
		half := image.NewRGBA(image.Rect(0, 0, m.Rect.Dx()/2, max(m.Rect.Dy()/2, 1)))
		draw.ApproxBiLinear.Scale(half, half.Rect, m, m.Rect, draw.Src, nil)
		m = half
	}
	return m
}

// orientation returns how a camera says that its JPEG is turned: Exif's tag 0x0112, from 1 to 8.
func orientation(file []byte) int {
	_, exif, _ := bytes.Cut(file[:min(len(file), 1<<16)], []byte("Exif\x00\x00"))
	exif = exif[:min(len(exif), 1024)] // the first directory
	for value := byte(2); value <= 8; value++ {
		if bytes.HasPrefix(exif, []byte("MM")) && bytes.Contains(exif, []byte{1, 0x12, 0, 3, 0, 0, 0, 1, 0, value}) ||
			bytes.HasPrefix(exif, []byte("II")) && bytes.Contains(exif, []byte{0x12, 1, 3, 0, 1, 0, 0, 0, value, 0}) {
			return int(value)
		}
	}
	return 1
}

func upright(m *image.RGBA, orientation int) *image.RGBA {
	if orientation == 1 {
		return m
	}
	w, h := m.Rect.Dx(), m.Rect.Dy()
	if orientation >= 5 {
		w, h = h, w
	}
	turned := image.NewRGBA(image.Rect(0, 0, w, h))
	for y := range h {
		for x := range w {
			left, up := w-1-x, h-1-y
			from := [...]image.Point{2: {left, y}, {left, up}, {x, up}, {y, x}, {y, left}, {up, left}, {up, x}}[orientation]
			turned.SetRGBA(x, y, m.RGBAAt(from.X, from.Y))
		}
	}
	return turned
}

// encodePNG writes all the rows as one chunk, so that a PDF can take them as they are.
func encodePNG(m *image.RGBA) (*Picture, error) {
	w, h := m.Rect.Dx(), m.Rect.Dy()
	var rows bytes.Buffer
	z := zlib.NewWriter(&rows)
	row, above := make([]byte, 1+3*w), make([]byte, 4*w)
	row[0] = 2 // each byte is the difference from the one above
	for y := range h {
		pixels := m.Pix[y*m.Stride:][:4*w]
		for i, o := 0, 1; i < len(pixels); i, o = i+4, o+3 {
			row[o], row[o+1], row[o+2] = pixels[i]-above[i], pixels[i+1]-above[i+1], pixels[i+2]-above[i+2]
		}
		above = pixels
		if _, err := z.Write(row); err != nil {
			return nil, err
		}
	}
	if err := z.Close(); err != nil {
		return nil, err
	}
	file := append(make([]byte, 0, rows.Len()+64), "\x89PNG\r\n\x1a\n"...)
	chunk := func(kind string, data []byte) []byte {
		start := len(file) + 4
		file = append(append(binary.BigEndian.AppendUint32(file, uint32(len(data))), kind...), data...)
		file = binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(file[start:]))
		return file[start+4 : len(file)-4]
	}
	chunk("IHDR", append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(w)), uint32(h)), 8, 2, 0, 0, 0))
	stream := chunk("IDAT", rows.Bytes())
	chunk("IEND", nil)
	return &Picture{w, h, "png", file, stream}, nil
}
