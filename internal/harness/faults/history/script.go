package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// RecordsVariable names the folder in which agents keep a file of records for each conversation.
const RecordsVariable = "FAULTS_RECORDS"

// An Errand is what a prompt tells its agent to do.
type Errand string

// The errands.
const (
	// Say replies at once.
	Say Errand = "say"
	// Work runs a tool and streams words meanwhile. It can be steered.
	Work Errand = "work"
	// Ask asks a question and waits for the answer.
	Ask Errand = "ask"
	// Cling works, and from then on the agent and its child ignore SIGTERM and the loss of their pipes.
	Cling Errand = "cling"
)

// A Script is the text of a prompt.
type Script struct {
	Conversation string
	Number       int
	Errand       Errand
	// Millis is how long the tool runs.
	Millis int
}

const scriptFormat = "%s #%d %s %d"

func (s Script) String() string {
	return fmt.Sprintf(scriptFormat, s.Conversation, s.Number, s.Errand, s.Millis)
}

// ParseScript reads what String wrote.
func ParseScript(text string) (s Script, err error) {
	_, err = fmt.Sscanf(text, scriptFormat, &s.Conversation, &s.Number, &s.Errand, &s.Millis)
	return s, err
}

// FileFor names a file that an agent writes for a message. No other attempt or message has that name.
func FileFor(text string, pid int, deed Deed) string {
	return fmt.Sprintf("%s, %s by %d", text, deed, pid)
}

func writtenFor(text, file string) bool { return strings.HasPrefix(file, text+",") }

// ReadRecords reads a conversation's file of records, up to its last whole line.
func ReadRecords(path string) ([]Record, error) {
	lines, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var records []Record
	for line := range bytes.Lines(lines[:bytes.LastIndexByte(lines, '\n')+1]) {
		var record Record
		if err := json.Unmarshal(line, &record); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		records = append(records, record)
	}
	return records, nil
}
