package agent

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// MaxLine is a limit that leaves room for the longest honest line, such as one with an image in it.
const MaxLine = 32 << 20

// ErrLineTooLong says that a line was skipped. Reading can go on.
var ErrLineTooLong = errors.New("line too long")

// longLineHead is how much of a skipped line is returned, for telling what it was.
const longLineHead = 4 << 10

// Lines reads an agent's output line by line, in bounded memory.
type Lines struct {
	reader *bufio.Reader
	limit  int
}

// NewLines returns a reader of lines that have at most limit bytes.
func NewLines(r io.Reader, limit int) *Lines {
	return &Lines{reader: bufio.NewReaderSize(r, 32<<10), limit: limit}
}

// Next returns the next line without its ending, in a slice that the caller may keep. For a line
// over the limit it returns the beginning and ErrLineTooLong. After the last line it returns io.EOF.
func (l *Lines) Next() ([]byte, error) {
	var line []byte
	for {
		part, err := l.reader.ReadSlice('\n')
		if len(line) <= l.limit+len("\r\n") {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
			return nil, err
		}
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if len(line) > l.limit {
			return bytes.Clone(line[:min(l.limit, longLineHead)]), ErrLineTooLong
		}
		return line, nil
	}
}
