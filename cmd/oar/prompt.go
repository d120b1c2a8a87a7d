package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/oar-relay/oar/internal/turn"
)

// readPrompt joins the arguments. Standard input stands in for a "-" among them, or for all of them.
// It checks the text as the relay will, so that a bad one leaves no empty conversation behind.
func readPrompt(args []string, stdin io.Reader, out *output) (string, error) {
	if len(args) == 0 {
		args = []string{"-"}
	}
	var joined strings.Builder
	for i, arg := range args {
		if i > 0 && (arg == "-" || args[i-1] == "-") {
			joined.WriteString("\n\n")
		} else if i > 0 {
			joined.WriteString(" ")
		}
		if arg == "-" {
			if isTerminal(stdin) {
				out.note("Type the prompt. End it with Ctrl-D on a line of its own (Windows: Ctrl-Z, Enter).")
			}
			var err error
			if arg, err = readText(stdin); err != nil {
				return "", err
			}
		}
		joined.WriteString(arg)
	}
	switch text := turn.Tidy(joined.String()); {
	case len(text) > turn.MaxTextBytes:
		return "", errLongPrompt
	case strings.TrimSpace(text) == "":
		return "", exit(exitUsage, "the prompt is empty. Give it as an argument, or on standard input.")
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", exit(exitUsage, "the prompt is not text in UTF-8, or in UTF-16 with a byte order mark")
	default:
		return text, nil
	}
}

var errLongPrompt = exit(exitUsage, "the prompt is longer than 1 MiB. Put the bulk in a file, and name that in the prompt.")

// readText drops the line end after the last line. It also reads UTF-16, which Windows PowerShell writes.
func readText(r io.Reader) (string, error) {
	const limit = 4*turn.MaxTextBytes + 8 // a line end in UTF-16 shrinks from four bytes to one
	data, err := io.ReadAll(io.LimitReader(r, limit))
	if err != nil {
		return "", fmt.Errorf("cannot read the prompt: %w", err)
	}
	if len(data) == limit {
		return "", errLongPrompt
	}
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if bytes.HasPrefix(data, []byte(mark)) {
			units := make([]uint16, len(data)/2)
			_, _ = binary.Decode(data, order, units) // units is sized to fit
			data = []byte(string(utf16.Decode(units)))
		}
	}
	return strings.TrimSuffix(turn.Tidy(string(data)), "\n"), nil
}
