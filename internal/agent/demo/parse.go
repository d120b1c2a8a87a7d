package demo

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	maxChunks   = 1_000_000
	maxDuration = 24 * time.Hour
	maxCommand  = 4096
)

// A script is the line of a prompt that says what to do. The zero script echoes.
type script struct {
	name     string
	duration time.Duration
	chunks   int
	command  string
}

// parse reads the first line that starts with a slash. An argument that is left out has a default,
// and words after the last argument are ignored, so that prompts can be told apart.
func parse(text string) (script, error) {
	name, rest := cutWord(scriptLine(text))
	first, others := cutWord(rest)
	s := script{name: strings.ToLower(name)}
	var err error
	switch s.name {
	case "", "/ask", "/plan", "/fail", "/crash", "/hang":
	case "/sleep", "/compact", "/background":
		s.duration, err = parseDuration(first, 5*time.Second)
	case "/limit":
		s.duration, err = parseDuration(first, 30*time.Second)
	case "/stream":
		if s.chunks, err = parseChunks(first, 100); err == nil {
			second, _ := cutWord(others)
			s.duration, err = parseDuration(second, 20*time.Millisecond)
		}
	case "/permission":
		if s.command = rest; len(rest) > maxCommand {
			err = fmt.Errorf("the command is longer than %d bytes", maxCommand)
		}
	default:
		err = fmt.Errorf("there is no script called %.40q", name)
	}
	return s, err
}

func scriptLine(text string) string {
	blank := func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }
	for line := range strings.Lines(text) {
		if line = strings.TrimFunc(line, blank); strings.HasPrefix(line, "/") {
			return line
		}
	}
	return ""
}

func cutWord(text string) (word, rest string) {
	end := strings.IndexFunc(text, unicode.IsSpace)
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimSpace(text[end:])
}

func parseDuration(word string, fallback time.Duration) (time.Duration, error) {
	if word == "" {
		return fallback, nil
	}
	d, err := time.ParseDuration(strings.ToLower(word))
	if err != nil || d < 0 || d > maxDuration {
		return 0, fmt.Errorf("%.40q is not a duration from 0 to %gh, such as 5s", word, maxDuration.Hours())
	}
	return d, nil
}

func parseChunks(word string, fallback int) (int, error) {
	if word == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(word)
	if err != nil || n < 1 || n > maxChunks {
		return 0, fmt.Errorf("%.40q is not a number from 1 to %d", word, maxChunks)
	}
	return n, nil
}
