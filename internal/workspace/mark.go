package workspace

import (
	"crypto/sha1" //nolint:gosec // git names its objects by it
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// A mark tells one state of a file from another. It is git's mode for the file, followed either by
// "=" and git's id for the content, or by "@" and the size and time, where reading costs too much.
type mark string

const absent mark = ""

const (
	maxHashed = 1 << 20
	// hashBudget is how many bytes a snapshot reads. Opening a file counts as openCost.
	hashBudget = 16 << 20
	openCost   = 8 << 10

	sha256Length = 2 * sha256.Size
)

func objectMark(mode, id string) mark {
	if mode == "000000" {
		return absent
	}
	return mark(mode + "=" + id)
}

// markOf marks the file at path by its content, with an id of the given length, if that is small
// and the budget allows.
func markOf(path string, idLength int, budget *int) mark {
	info, err := os.Lstat(path)
	if err != nil {
		return absent
	}
	mode := "100644"
	switch {
	case info.IsDir() && isTop(path):
		return "160000" // a repository within this one, whose files are its own affair
	case info.IsDir():
		return absent
	case info.Mode()&fs.ModeSymlink != 0:
		target, _ := os.Readlink(path) // fails only if the link has just gone
		return objectMark("120000", objectID("blob", []byte(target), idLength))
	case info.Mode()&0o100 != 0:
		mode = "100755"
	}

	if info.Mode().IsRegular() && info.Size() <= maxHashed && *budget > 0 {
		if content, err := os.ReadFile(path); err == nil {
			*budget -= len(content) + openCost
			return objectMark(mode, objectID("blob", content, idLength))
		}
	}
	return mark(fmt.Sprintf("%s@%d,%d", mode, info.Size(), info.ModTime().UnixNano()))
}

// again marks the file at path in the way that m was made, so that the two can be compared.
func (m mark) again(path string) mark {
	_, id, _ := strings.Cut(string(m), "=")
	budget := len(id) // none, unless m has an id
	return markOf(path, len(id), &budget)
}

// changeTo names the change from m to now, or returns "" if there is none.
func (m mark) changeTo(now mark) string {
	switch {
	case m == now:
		return ""
	case m == absent:
		return "added"
	case now == absent:
		return "deleted"
	}
	return "modified"
}

// objectID computes what git would call an object, in a repository whose ids have that length.
func objectID(kind string, content []byte, length int) string {
	hash := sha256.New()
	if length != sha256Length {
		hash = sha1.New() //nolint:gosec // git names its objects by it
	}
	hash.Write(fmt.Appendf(nil, "%s %d\x00", kind, len(content)))
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil))
}
