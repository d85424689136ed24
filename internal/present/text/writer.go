package text

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"
)

// Writer applies SanitizeText to a stream whose writes may split a rune. It converts CRLF to LF.
type Writer struct {
	output io.Writer
	// pending is a trailing CR or incomplete rune that the next Write may complete.
	pending []byte
}

// NewWriter returns a Writer. Call Flush after the last Write.
func NewWriter(output io.Writer) *Writer { return &Writer{output: output} }

func (w *Writer) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	completeLength := len(bytes.TrimSuffix(w.pending, []byte("\r")))
	for start := max(len(w.pending)-utf8.UTFMax+1, 0); start < completeLength; start++ {
		if !utf8.FullRune(w.pending[start:]) {
			completeLength = start
		}
	}
	return len(p), w.writePending(completeLength)
}

// Flush writes the pending bytes.
func (w *Writer) Flush() error { return w.writePending(len(w.pending)) }

func (w *Writer) writePending(n int) error {
	chunk := strings.ReplaceAll(string(w.pending[:n]), "\r\n", "\n")
	w.pending = append(w.pending[:0], w.pending[n:]...)
	_, err := io.WriteString(w.output, SanitizeText(chunk))
	return err
}
