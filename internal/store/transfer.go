package store

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/oar-relay/oar/internal/turn"
)

// ExportFormat is the version of the export file that this build writes, and the newest that it reads.
const ExportFormat = 1

const (
	// prefixTransfer names a conversation's hash on its way out or in. It expires, so that a process
	// which dies leaves nothing behind.
	prefixTransfer = "oar:transfer:"
	transferTTL    = 15 * time.Minute

	// One call to Redis moves about this much, or a single record that is larger.
	batchBytes  = 4 << 20
	batchFields = 1000

	// maxLineBytes is the largest value that Redis takes.
	maxLineBytes = 512 << 20
)

// A record is one line of an export. It has exactly one field.
type record struct {
	Header       *header        `json:"oar_export,omitempty"`
	Conversation *opening       `json:"conversation,omitempty"`
	Message      *turn.Message  `json:"message,omitempty"`
	Activity     *turn.Activity `json:"activity,omitempty"`
	Receipt      *keyedReceipt  `json:"receipt,omitempty"`
	End          *contents      `json:"end,omitempty"`
}

type header struct {
	Format     int           `json:"format"`
	ExportedAt time.Time     `json:"exported_at"`
	Settings   turn.Settings `json:"settings"`
}

// An opening is a conversation's first record. It tells how many of each kind follow.
type opening struct {
	turn.State
	Receipts int `json:"receipts"`
}

type keyedReceipt struct {
	// Key is the digest of the idempotency key. A conversation's receipts are in its order.
	Key string `json:"key"`
	turn.Receipt
}

type contents struct {
	Conversations int `json:"conversations"`
	Messages      int `json:"messages"`
}

// A lineReader reads the lines of a text file that are not blank.
type lineReader struct {
	source *bufio.Reader
	// number counts the blank lines too, as an editor does.
	number int
	line   []byte
}

func newLineReader(r io.Reader) *lineReader {
	text := transform.NewReader(bufio.NewReaderSize(r, 64<<10), unicode.BOMOverride(transform.Nop))
	return &lineReader{source: bufio.NewReader(text)}
}

// next returns a line that is valid until the next call, or io.EOF. Unlike a bufio.Scanner, it looks
// at each byte of a long line once.
func (r *lineReader) next() ([]byte, error) {
	r.line = r.line[:0]
	for {
		part, err := r.source.ReadSlice('\n')
		if r.line = append(r.line, part...); len(r.line) > maxLineBytes {
			return nil, fmt.Errorf("line %d is longer than %d MiB", r.number+1, maxLineBytes>>20)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil && (!errors.Is(err, io.EOF) || len(r.line) == 0) {
			return nil, err
		}
		r.number++
		if line := bytes.TrimSpace(r.line); len(line) > 0 {
			return line, nil
		}
		r.line = r.line[:0]
	}
}

// parseRecord is strict, as a field with a damaged name would else be lost without a word.
func parseRecord(line []byte) (record, error) {
	var r record
	if !utf8.Valid(line) {
		return r, flaw("it is not UTF-8 text")
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); errors.Is(err, io.ErrUnexpectedEOF) {
		return r, flaw("the record is cut short")
	} else if err != nil {
		return r, flaw("it is not a valid record (%s)", turn.Clip(strings.TrimPrefix(err.Error(), "json: "), 200))
	}
	fields := 0
	for _, set := range []bool{r.Header != nil, r.Conversation != nil, r.Message != nil, r.Activity != nil, r.Receipt != nil, r.End != nil} {
		if set {
			fields++
		}
	}
	if fields != 1 || decoder.InputOffset() != int64(len(line)) {
		return r, flaw("it does not hold exactly one record")
	}
	return r, nil
}

// flaw is an error in a file, as opposed to one of the store.
func flaw(format string, args ...any) error { return turn.Refuse(turn.Invalid, format, args...) }
