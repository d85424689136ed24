// Package codec encodes stored records and RPC messages as CBOR, which unlike JSON preserves commands that are not
// valid UTF-8.
package codec

import (
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"
)

var (
	encodeMode       = must(cbor.EncOptions{ShortestFloat: cbor.ShortestFloat16}.EncMode())
	decodeMode       = newDecodeMode(cbor.ExtraDecErrorNone)
	strictDecodeMode = newDecodeMode(cbor.ExtraDecErrorUnknownField)
)

func newDecodeMode(extraErrors cbor.ExtraDecErrorCond) cbor.DecMode {
	return must(cbor.DecOptions{
		UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, ExtraReturnErrors: extraErrors,
	}.DecMode())
}

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// Marshal encodes v.
func Marshal[T any](v *T) ([]byte, error) { return encodeMode.Marshal(v) }

// Unmarshal decodes data into v, which keeps no reference to data.
func Unmarshal[T any](data []byte, v *T) error { return decodeMode.Unmarshal(data, v) }

// UnmarshalStrict is like Unmarshal, but fails if data has a field that v lacks.
func UnmarshalStrict[T any](data []byte, v *T) error { return strictDecodeMode.Unmarshal(data, v) }

// NewEncoder returns an encoder that writes a sequence of values to w.
func NewEncoder(w io.Writer) *cbor.Encoder { return encodeMode.NewEncoder(w) }

// NewDecoder returns a decoder that reads a sequence of values from r.
func NewDecoder(r io.Reader) *cbor.Decoder { return decodeMode.NewDecoder(r) }
