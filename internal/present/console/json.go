package console

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"iter"

	"github.com/sched/sched/internal/present/text"
)

// jsonOptions returns the options of the documented output: those of encoding/json v1, except that a nil slice
// is [] and HTML characters are not escaped. On a terminal, nested lines are indented after linePrefix.
func (s *Stream) jsonOptions(linePrefix string) json.Options {
	options := json.JoinOptions(jsonv1.DefaultOptionsV1(), json.FormatNilSliceAsNull(false), jsontext.EscapeForHTML(false))
	if s.Terminal {
		return json.JoinOptions(options, jsontext.WithIndentPrefix(linePrefix), jsontext.WithIndent("  "))
	}
	return options
}

// PrintJSON writes value: indented on a terminal, on one line otherwise.
func (s *Stream) PrintJSON(value any) error {
	data, err := json.Marshal(value, s.jsonOptions(""))
	if err != nil {
		return err
	}
	return s.writeJSON(append(data, '\n'))
}

// PrintJSONPages writes the items of all pages as one array, with one page in memory at a time. Each item starts
// on its own line, a layout that jsontext.Encoder does not offer without indentation.
func (s *Stream) PrintJSONPages[T any](pages iter.Seq2[[]T, error]) error {
	indent := ""
	if s.Terminal {
		indent = "  "
	}
	options, separator, terminator := s.jsonOptions(indent), "[\n"+indent, "[]\n"
	var buffer bytes.Buffer
	for page, err := range pages {
		if err != nil {
			return err
		}
		buffer.Reset()
		for i := range page {
			buffer.WriteString(separator)
			if err := json.MarshalWrite(&buffer, &page[i], options); err != nil {
				return err
			}
			separator, terminator = ",\n"+indent, "\n]\n"
		}
		if err := s.writeJSON(buffer.Bytes()); err != nil {
			return err
		}
	}
	return s.writeJSON([]byte(terminator))
}

// writeJSON writes data. On a terminal it escapes the control characters that JSON allows in strings.
func (s *Stream) writeJSON(data []byte) error {
	if s.Terminal {
		var escaped bytes.Buffer
		for _, r := range string(data) {
			if r != '\n' && text.IsControl(r) {
				fmt.Fprintf(&escaped, `\u%04x`, r)
			} else {
				escaped.WriteRune(r)
			}
		}
		data = escaped.Bytes()
	}
	_, err := s.Write(data)
	return err
}
