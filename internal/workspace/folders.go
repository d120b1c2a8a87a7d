package workspace

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/turn"
)

const (
	maxListed  = 1000
	maxScanned = 50_000
)

// A Listing is one level of a folder picker.
type Listing struct {
	Path      string   `json:"path"`
	Parent    string   `json:"parent,omitempty" doc:"Absent at the top of the file system."`
	Folders   []Folder `json:"folders" doc:"By name, without hidden folders."`
	Truncated bool     `json:"truncated,omitempty" doc:"Set if the folder holds too much to list in full."`
}

// A Folder is one entry of a listing.
type Folder struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Git  bool   `json:"git" doc:"Whether it is the top of a git repository."`
}

// Resolve returns the canonical path of an existing folder, or a fault that names the path.
func (m *Manager) Resolve(folder string) (string, error) {
	path, err := m.canonical(folder)
	if err != nil {
		return "", turn.Faultf(turn.CodeNoWorkspace, "The folder %s cannot be used: %v.", folder, err)
	}
	return path, nil
}

// Folders lists the folders in path, or in the home folder if path is empty.
func (m *Manager) Folders(path string) (Listing, error) {
	path, err := m.Resolve(cmp.Or(path, "~"))
	if err != nil {
		return Listing{}, err
	}
	entries, err := readSome(path, maxScanned)
	if err != nil {
		return Listing{}, turn.Faultf(turn.CodeNoWorkspace, "The folder %s cannot be listed: %v.", path, reason(err))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.Name()), strings.ToLower(b.Name())), cmp.Compare(a.Name(), b.Name()))
	})

	listing := Listing{Path: path, Folders: []Folder{}, Truncated: len(entries) == maxScanned}
	if parent := filepath.Dir(path); parent != path {
		listing.Parent = parent
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || entry.Type().IsRegular() || !isFolder(child) {
			continue
		}
		if len(listing.Folders) == maxListed {
			listing.Truncated = true
			break
		}
		listing.Folders = append(listing.Folders, Folder{Name: entry.Name(), Path: child, Git: isTop(child)})
	}
	return listing, nil
}

func (m *Manager) canonical(path string) (string, error) {
	path, err := m.expand(path)
	if err == nil {
		path, err = evalLinks(path)
	}
	if err == nil && !isFolder(path) {
		return "", errors.New("it is not a folder")
	}
	return path, err
}

// expand puts the home folder in the place of a leading ~.
func (m *Manager) expand(path string) (string, error) {
	if isPath(path) && path[0] == '~' {
		if m.home == "" {
			return "", errors.New("the worker has no home folder")
		}
		path = m.home + path[1:]
	}
	if !filepath.IsAbs(path) {
		return "", errors.New("it is not an absolute path on the worker")
	}
	return path, nil
}

func evalLinks(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.New("it does not exist on the worker")
	}
	return path, reason(err)
}

func homeIn(environ []string) string {
	variables := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	return cmp.Or(variables["HOME"], variables["USERPROFILE"])
}

// readSome returns up to limit of a folder's entries, in no order.
func readSome(path string, limit int) ([]fs.DirEntry, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.ReadDir(limit)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return entries, err
}

// occupied reports whether there is anything at path but an empty folder.
func occupied(path string) bool {
	entries, err := readSome(path, 1)
	return len(entries) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist))
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isTop reports whether path is the top of a git work tree. In a linked one, .git is a file.
func isTop(path string) bool {
	dotGit := filepath.Join(path, ".git")
	info, err := os.Stat(dotGit)
	return err == nil && (info.Mode().IsRegular() || exists(filepath.Join(dotGit, "HEAD")))
}

// reason strips the operation and the path from an error, for a sentence that has its own.
func reason(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
