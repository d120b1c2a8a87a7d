package copilot

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

// outputEnd is how much of each end of a spilled output is read. It is more than the relay shows.
const outputEnd = 64 << 10

var (
	// spilled matches what the model gets in place of a long output: its file and its first lines.
	spilled = regexp.MustCompile(`^Output too large to read at once \(.*?\)\. Saved to: (.*copilot-tool-output-[\w-]+\.\w+)\n`)
	// shellStatus is the line with which the CLI ends a shell's output.
	shellStatus = regexp.MustCompile(`\n<shellId: .*>$`)
)

// wholeOutput returns a tool's output with its last lines, even if the CLI has moved it to a file.
func wholeOutput(content string) string {
	match := spilled.FindStringSubmatch(content)
	if match == nil {
		return content
	}
	output, err := readEnds(match[1])
	if err != nil {
		return content
	}
	return strings.ToValidUTF8(output, "") + shellStatus.FindString(content)
}

// readEnds leaves out the middle of a large file.
func readEnds(path string) (string, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() { // a pipe would never open
		return "", fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	kept := io.LimitReader(file, info.Size())
	if middle := info.Size() - 2*outputEnd; middle > 0 {
		kept = io.MultiReader(io.LimitReader(file, outputEnd), strings.NewReader("\n…\n"), io.NewSectionReader(file, outputEnd+middle, outputEnd))
	}
	text, err := io.ReadAll(kept)
	return string(text), err
}
