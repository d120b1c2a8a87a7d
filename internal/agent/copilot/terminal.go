package copilot

import (
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// trustQuestion holds the CLI up before it loads extensions. No flag answers it but one that
// grants every permission. Enter picks "Yes", which lasts for this run and is not saved.
const trustQuestion = "Do you trust the files in this folder?"

const (
	keptBytes = 16 << 10
	lastWords = 60
)

// A terminal stands in for the person in front of the interactive CLI.
type terminal struct {
	keyboard io.Writer
	// Once the extension has loaded, the screen shows the conversation, and no text in that may
	// press a key.
	extensionLoaded atomic.Bool

	mu     sync.Mutex
	recent []byte
}

// watch reads the screen to its end, since the CLI stalls when nobody does.
func (t *terminal) watch(screen io.Reader) {
	buffer := make([]byte, keptBytes/2)
	for answered := false; ; {
		n, err := screen.Read(buffer)
		t.mu.Lock()
		t.recent = append(t.recent[max(0, len(t.recent)+n-keptBytes):], buffer[:n]...)
		t.mu.Unlock()
		if err != nil {
			return
		}
		if !answered && !t.extensionLoaded.Load() && strings.Contains(strings.Join(t.words(), " "), trustQuestion) {
			_, _ = io.WriteString(t.keyboard, "\r") // fails only if the CLI is gone, which the link reports
			answered = true
		}
	}
}

// words returns what was shown lately, without colours and frames.
func (t *terminal) words() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.FieldsFunc(ansi.Strip(string(t.recent)), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.So, r)
	})
}

func (t *terminal) lastWords() string {
	words := t.words()
	return strings.Join(words[max(0, len(words)-lastWords):], " ")
}
