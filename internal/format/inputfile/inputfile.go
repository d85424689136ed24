// Package inputfile reads and decodes user-supplied files, and reports their errors by line number.
package inputfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sched/sched/internal/job"
)

// Stdin is the path that selects standard input.
const Stdin = "-"

// Read returns the text of the file at path, or of stdin if the path is "-".
func Read(path string, stdin io.Reader) (string, error) {
	data, err := ReadRaw(path, stdin)
	if err != nil {
		return "", err
	}
	return Decode(data)
}

// Decode converts data to text with LF line endings. A byte order mark selects the encoding and is removed.
// Without one the bytes are not transcoded, since a command may contain a file name in any encoding.
func Decode(data string) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), data)
	if !strings.Contains(text, "\n") {
		return strings.ReplaceAll(text, "\r", "\n"), err
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}

// ReadRaw is Read without the decoding.
func ReadRaw(path string, stdin io.Reader) (string, error) {
	if path == Stdin {
		return readAll(DisplayName(path), stdin, 0)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", newReadError(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", newReadError(path, err)
	}
	return readAll(path, file, info.Size())
}

// DisplayName returns the name of path for use in a message.
func DisplayName(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

// readAll reads r up to job.MaxInputFile. If knownSize exceeds that limit, it fails without reading.
func readAll(name string, r io.Reader, knownSize int64) (string, error) {
	if knownSize <= job.MaxInputFile {
		data, err := io.ReadAll(io.LimitReader(r, job.MaxInputFile+1))
		if err != nil {
			return "", newReadError(name, err)
		}
		if len(data) <= job.MaxInputFile {
			return string(data), nil
		}
	}
	return "", job.Invalidf("%s is over the limit of 256 MiB for an input file", name)
}

func newReadError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return job.Invalidf("cannot read %s: %v", name, err)
}
