package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// A location is what a repo that is a path leads to.
type location struct {
	// path is a bundle, or a folder in which git finds a repository without looking above it.
	path   string
	bundle bool
	// subfolder is the rest of the way, with slashes. It need not exist outside the commits.
	subfolder string
}

// locate looks where git clone would, and then in the folders above.
func (m *Manager) locate(repo string) (location, error) {
	named, err := m.expand(repo)
	if err != nil {
		return location{}, err
	}
	for _, suffix := range []string{"", ".git", ".bundle"} {
		if found, ok := locationAt(strings.TrimRight(named, `/\`) + suffix); ok {
			return found, nil
		}
	}
	subfolder := ""
	for dir := withoutLinks(named); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		subfolder = path.Join(filepath.Base(dir), subfolder)
		if found, ok := locationAt(filepath.Dir(dir)); ok {
			found.subfolder = subfolder
			return found, nil
		}
	}
	if _, err := evalLinks(named); err != nil {
		return location{}, err
	}
	return location{}, errors.New("it is not a git repository, a folder in one, or a bundle")
}

func locationAt(path string) (location, bool) {
	path, err := filepath.EvalSymlinks(path)
	switch {
	case err != nil:
		return location{}, false
	case isTop(path), exists(filepath.Join(path, "HEAD")) && isFolder(filepath.Join(path, "objects")):
		return location{path: path}, true
	case filepath.Base(path) == ".git" && !isFolder(path):
		return location{path: filepath.Dir(path)}, true
	}
	return location{path: path, bundle: true}, isBundle(path)
}

func isBundle(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // opening a pipe would block
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	signature := make([]byte, len("# v2 git bundle\n"))
	_, err = io.ReadFull(file, signature)
	return err == nil && strings.HasSuffix(string(signature), " git bundle\n")
}

// withoutLinks resolves the links in as much of an absolute path as exists.
func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if path = filepath.Clean(path); path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(withoutLinks(filepath.Dir(path)), filepath.Base(path))
}

func readOnly(folder string) bool {
	if info, err := os.Stat(folder); err == nil && info.Mode()&0o222 == 0 {
		return true // root could write all the same, but is not meant to
	}
	probe, err := os.MkdirTemp(folder, "oar-")
	if err == nil {
		_ = os.Remove(probe) // git ignores one that stays
	}
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}
