package proc

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// A temporary folder's name is tempPrefix, its owner's id with dots for colons, a dash and digits.
const tempPrefix = "oar-"

// MkdirTemp makes a private temporary folder, which the caller removes. If this process is killed
// first, a later one's RemoveAbandoned does.
func MkdirTemp() (string, error) {
	return os.MkdirTemp("", tempPrefix+strings.ReplaceAll(Self(), ":", ".")+"-")
}

// RemoveAbandoned removes the temporary folders of processes that are gone.
func RemoveAbandoned() error {
	entries, err := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), tempPrefix)
		if owner, _, _ := strings.Cut(rest, "-"); ours && Gone(strings.ReplaceAll(owner, ".", ":")) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(os.TempDir(), entry.Name())))
		}
	}
	return err
}
