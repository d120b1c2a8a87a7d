package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/internal/turn"
)

// An output is a command's two streams: results go to standard output, all else to standard error.
// Whatever passes through it is made harmless.
type output struct {
	stdout, stderr io.Writer
	json           bool
	// midLine says that standard output has an unfinished line.
	midLine bool
	// err is the first failure to write a result.
	err error
}

// newOutput gives a command the flag --json.
func newOutput(cmd *cobra.Command) *output {
	out := &output{stdout: os.Stdout, stderr: os.Stderr}
	cmd.Flags().BoolVar(&out.json, "json", false, "print JSON")
	return out
}

func (o *output) print(text string) {
	if text != "" {
		_, err := io.WriteString(o.stdout, harmless(text))
		o.midLine, o.err = !strings.HasSuffix(text, "\n"), cmp.Or(o.err, err)
	}
}

func (o *output) endLine() {
	if o.midLine {
		o.print("\n")
	}
}

// result prints a value as JSON, or else a line.
func (o *output) result(value any, format string, args ...any) error {
	if o.json {
		return o.printJSON(value)
	}
	o.print(fmt.Sprintf(format, args...) + "\n")
	return o.err
}

// printJSON prints one line. What harmless changes in it becomes an escape that JSON reads back.
func (o *output) printJSON(value any) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	o.print(line.String())
	return o.err
}

func (o *output) table(rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = harmless(strings.Join(strings.Fields(cell), " "))
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	_ = table.Flush() // into memory
	o.print(text.String())
	return o.err
}

// prompt writes to standard error, on a line of its own.
func (o *output) prompt(text string) {
	if isTerminal(o.stdout) {
		o.endLine()
	}
	_, _ = io.WriteString(o.stderr, harmless(text)) // there is nowhere left to report it
}

func (o *output) note(format string, args ...any) { o.prompt(fmt.Sprintf(format, args...) + "\n") }

// aside is a note for a person who is watching, and noise in a log.
func (o *output) aside(format string, args ...any) {
	if isTerminal(o.stderr) {
		o.note(format, args...)
	}
}

// harmless spells out the characters with which text could move a terminal's cursor, give it
// commands, or reorder what it shows.
func harmless(text string) string {
	if !strings.ContainsFunc(text, controlsTerminal) {
		return text
	}
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if controlsTerminal(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func controlsTerminal(r rune) bool {
	return r < ' ' && r != '\n' && r != '\t' || 0x7f <= r && r <= 0x9f || 0x202a <= r && r <= 0x202e || 0x2066 <= r && r <= 0x2069
}

// excerpt is the start of a text, for one line.
func excerpt(text string, limit int) string {
	return turn.Clip(strings.Join(strings.Fields(turn.Clip(text, 4*limit)), " "), limit)
}
