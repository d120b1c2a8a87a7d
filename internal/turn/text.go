package turn

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Clip shortens text to at most limit bytes, between characters, and marks the cut.
func Clip(text string, limit int) string {
	const mark = "…"
	if len(text) <= limit {
		return text
	}
	end := max(limit-len(mark), 0)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + mark
}

// ClipMiddle shortens text to at most limit bytes and keeps both its ends, since output tends to
// begin with what was done and to end with how it went. It says how much it left out.
func ClipMiddle(text string, limit int) string {
	const mark = "\n… %d bytes left out …\n"
	if len(text) <= limit {
		return text
	}
	half := max(limit-len(fmt.Sprintf(mark, len(text))), 0) / 2
	head, tail := half, len(text)-half
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return text[:head] + fmt.Sprintf(mark, tail-head) + text[tail:]
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}

// Tidy makes text as people type or save it equal to clean text: no byte order mark, and plain
// line ends.
func Tidy(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}
