package main

import (
	"bufio"
	"os"
	"runtime"
	"strings"
)

// A keyboard reads lines from the terminal. It reads only when asked to, as a job in the background
// would be suspended for it.
type keyboard struct {
	input  *os.File
	reader *bufio.Reader
	// lines has the result of the read that is under way. It is closed at the end of input.
	lines   chan string
	reading bool
}

// openKeyboard returns nil if nobody is there to see a question and answer it.
func openKeyboard() *keyboard {
	if !isTerminal(os.Stderr) {
		return nil
	}
	input := os.Stdin
	if !isTerminal(input) { // it brought the prompt
		device := "/dev/tty"
		if runtime.GOOS == "windows" {
			device = "CONIN$"
		}
		var err error
		if input, err = os.OpenFile(device, os.O_RDWR, 0); err != nil {
			return nil
		}
	}
	return &keyboard{input: input, reader: bufio.NewReader(input), lines: make(chan string, 1)}
}

// next returns the channel that gets the next line. Whoever receives from it must call received.
func (k *keyboard) next() <-chan string {
	if !k.reading {
		k.reading = true
		go func() {
			if line, err := k.reader.ReadString('\n'); err == nil {
				k.lines <- strings.TrimSpace(line)
			} else {
				close(k.lines)
			}
		}()
	}
	return k.lines
}

func (k *keyboard) received() { k.reading = false }

// dropTypeahead keeps a "y" that was typed earlier from granting what nobody has seen yet.
func (k *keyboard) dropTypeahead() error {
	err := flushInput(k.input)
	select {
	case _, open := <-k.lines: // from a read that an earlier question left under way
		k.reading = !open
	default:
	}
	return err
}

func isYes(line string) bool { return strings.EqualFold(line, "y") || strings.EqualFold(line, "yes") }
