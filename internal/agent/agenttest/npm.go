package agenttest

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
)

// AddNPM gives a machine the real node and npm, with a registry on loopback that serves the pinned packages.
func AddNPM(tb testing.TB, machine agent.Machine) {
	tb.Helper()
	for _, name := range []string{"node", "npm"} {
		path, err := exec.LookPath(name)
		if err != nil {
			Missing(tb, name)
		}
		require.NoError(tb, os.Symlink(path, filepath.Join(machine.Env["PATH"], name)))
	}
	machine.Env["npm_config_registry"], machine.Env["NO_PROXY"] = registry(tb), "127.0.0.1"
}

func registry(tb testing.TB) (url string) {
	tb.Helper()
	type object = map[string]any
	packages := modules(tb)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, isTarball := strings.CutSuffix(r.URL.Path, ".tgz")
		files := os.DirFS(filepath.Join(packages, name))
		var manifest object
		switch text, err := fs.ReadFile(files, "package.json"); {
		case err != nil || json.Unmarshal(text, &manifest) != nil:
			http.NotFound(w, r)
		case isTarball:
			assert.NoError(tb, pack(w, files))
		default:
			version, _ := manifest["version"].(string)
			manifest["dist"] = object{"tarball": "http://" + r.Host + name + ".tgz"}
			_ = json.NewEncoder(w).Encode(object{"name": manifest["name"], "versions": object{version: manifest}})
		}
	}))
	tb.Cleanup(server.Close)
	return server.URL
}

// pack writes a package's tarball, without what Program has unpacked there. It ignores write errors,
// which only say that npm has left.
func pack(w io.Writer, files fs.FS) error {
	zipped, _ := gzip.NewWriterLevel(w, gzip.NoCompression)
	defer zipped.Close()
	archive := tar.NewWriter(zipped)
	defer archive.Close()
	return fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if _, packed := fs.Stat(files, path+".br"); err != nil || entry.IsDir() || packed == nil {
			return err
		}
		data, err := fs.ReadFile(files, path)
		_ = archive.WriteHeader(&tar.Header{Name: "package/" + path, Mode: 0o755, Size: int64(len(data))})
		_, _ = archive.Write(data)
		return err
	})
}
