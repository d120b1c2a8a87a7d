package copilot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
)

const lengthHeader = "Content-Length:"

var errFrameTooLong = errors.New("it sent a message that is too long")

// readFrame returns the next JSON-RPC message. It skips all that is not one, which the SDK does
// not: that gives up at the first stray line, and allocates whatever a header asks for.
func readFrame(reader *bufio.Reader, limit int) ([]byte, error) {
	for length := 0; ; {
		line, err := readLineEnd(reader)
		if err != nil {
			return nil, err
		}
		if at := bytes.LastIndex(line, []byte(lengthHeader)); at >= 0 {
			length, _ = strconv.Atoi(string(bytes.TrimSpace(line[at+len(lengthHeader):]))) // 0 if it is no number
			continue
		}
		if length <= 0 || len(bytes.TrimSpace(line)) > 0 {
			continue
		}
		if length > limit { // it may be a request, and skipping that would leave the turn waiting
			return nil, fmt.Errorf("%w (%d bytes)", errFrameTooLong, length)
		}
		body := make([]byte, length)
		if _, err := io.ReadFull(reader, body); err != nil {
			return nil, err
		}
		if json.Valid(body) {
			return body, nil
		}
		length = 0
	}
}

// readLineEnd reads a line of any length, and returns enough of its end to hold a header.
func readLineEnd(reader *bufio.Reader) (end []byte, err error) {
	const kept = 64
	for {
		part, err := reader.ReadSlice('\n')
		if end = append(end, part...); !errors.Is(err, bufio.ErrBufferFull) {
			return end, err
		}
		end = append(end[:0], end[max(0, len(end)-kept):]...)
	}
}

func writeFrame(w io.Writer, body []byte) error {
	_, err := w.Write(fmt.Appendf(nil, "%s %d\r\n\r\n%s", lengthHeader, len(body), body))
	return err
}
