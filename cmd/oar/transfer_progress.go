package main

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

// A transferProgress counts what an export holds as it is written to it, and shows that now and then.
type transferProgress struct {
	// stop ends the display.
	stop func()

	mu                            sync.Mutex
	conversations, messages, size int64
	// head is the start of the current line, which names its kind.
	head []byte
}

func startTransferProgress(w io.Writer, doing string) *transferProgress {
	const clearLine = "\r\x1b[K"
	interval, format, erase := 5*time.Second, "%s: %s\n", ""
	if isTerminal(w) {
		interval, format, erase = 200*time.Millisecond, clearLine+"%s: %s", clearLine
	}
	p, done := &transferProgress{}, make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for {
			select {
			case <-time.After(interval):
				fmt.Fprintf(w, format, doing, p)
			case <-done:
				fmt.Fprint(w, erase)
				return
			}
		}
	})
	p.stop = func() { close(done); showing.Wait() }
	return p
}

func (p *transferProgress) Write(data []byte) (int, error) {
	const headBytes = 32
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size += int64(len(data))
	for part := range bytes.Lines(data) {
		p.head = append(p.head, part[:min(len(part), headBytes-len(p.head))]...)
		if part[len(part)-1] != '\n' {
			continue
		}
		if bytes.HasPrefix(p.head, []byte(`{"conversation"`)) {
			p.conversations++
		} else if bytes.HasPrefix(p.head, []byte(`{"message"`)) {
			p.messages++
		}
		p.head = p.head[:0]
	}
	return len(data), nil
}

func (p *transferProgress) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	size, unit := float64(p.size)/(1<<10), "KiB"
	if p.size >= 1<<20 {
		size, unit = float64(p.size)/(1<<20), "MiB"
	}
	return fmt.Sprintf("%s with %s (%.1f %s)", counted(p.conversations, "conversation"), counted(p.messages, "message"), size, unit)
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
