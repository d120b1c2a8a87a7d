package claude

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// outputs finds the end of long tool output, of which Claude Code reports only the beginning.
//
// What succeeds is saved to a file that the result names. The file of a command that fails is
// deleted before its result comes, so the files of running commands are held open.
type outputs struct {
	tempDir string

	mu      sync.Mutex
	watcher *fsnotify.Watcher
	files   []*os.File
}

const (
	// keptEnd is how much of each end of a file is read.
	keptEnd = 64 << 10
	// maxHeldFiles bounds the files, which pile up for as long as any command runs.
	maxHeldFiles = 32
)

// watch holds the output of the commands that a session starts from now on. Where that fails, long
// output is shown as Claude Code reports it.
func (o *outputs) watch(transcript string) {
	project, session := filepath.Base(filepath.Dir(transcript)), strings.TrimSuffix(filepath.Base(transcript), ".jsonl")
	dir := filepath.Join(o.tempDir, project, session, "tasks")
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.watcher != nil || !filepath.IsAbs(transcript) || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		o.watcher = watcher
		go o.follow(watcher)
		_ = watcher.Add(dir)
	}
}

func (o *outputs) follow(watcher *fsnotify.Watcher) {
	for {
		select {
		case <-watcher.Errors: //nolint:errcheck // it means a lost event, and so at worst a shorter output
		case event, open := <-watcher.Events:
			if !open {
				return
			}
			if event.Has(fsnotify.Create) {
				o.hold(watcher, event.Name)
			}
		}
	}
}

func (o *outputs) hold(watcher *fsnotify.Watcher, path string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.watcher != watcher {
		return
	}
	if file := openRegular(path); file != nil {
		o.files = append(o.files, file)
	}
	if len(o.files) > maxHeldFiles {
		o.files[1].Close() // not the first, whose command may be the one that still runs
		o.files = slices.Delete(o.files, 1, 2)
	}
}

func (o *outputs) unwatch() {
	o.mu.Lock()
	if o.watcher != nil {
		o.watcher.Close()
		o.watcher = nil
	}
	o.mu.Unlock()
	o.closeFiles()
}

func (o *outputs) closeFiles() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, file := range o.files {
		file.Close()
	}
	o.files = nil
}

var (
	savedOutput = regexp.MustCompile(`^(?:<persisted-output>|Error: result)[^/]*? saved to:? ([^\n]*[/\\]tool-results[/\\][\w.-]+\w)`)
	// cutFailure takes the exit code's line, and enough of the output to tell its file by.
	cutFailure = regexp.MustCompile(`(?s)^(Exit code \d+\n)\s*(.{1000}).*characters truncated\]`)
)

// complete returns both ends of the output that a result reports.
func (o *outputs) complete(reported string, failed bool) string {
	if match := savedOutput.FindStringSubmatch(reported); match != nil {
		if file := openRegular(match[1]); file != nil {
			defer file.Close()
			return bothEnds(file)
		}
	}
	if !failed {
		return reported
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if match := cutFailure.FindStringSubmatch(reported); match != nil {
		for _, file := range slices.Backward(o.files) {
			if output := bothEnds(file); strings.HasPrefix(strings.TrimSpace(output), match[2]) {
				return match[1] + output
			}
		}
	}
	return reported
}

// openRegular returns nil for anything but an ordinary file.
func openRegular(path string) *os.File {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, _ := os.Open(path)
	return file
}

func bothEnds(file *os.File) string {
	size, _ := file.Seek(0, io.SeekEnd)
	read := func(offset, length int64) string {
		part, _ := io.ReadAll(io.NewSectionReader(file, offset, length))
		return strings.ToValidUTF8(string(part), "")
	}
	if size <= 2*keptEnd {
		return read(0, size)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", read(0, keptEnd), size-2*keptEnd, read(size-keptEnd, keptEnd))
}
