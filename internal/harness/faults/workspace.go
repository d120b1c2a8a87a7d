//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/oar-relay/oar/internal/harness/process"
)

// bin is the workers' PATH.
func (r *run) bin() string { return filepath.Join(r.Dir, "bin") }

// installGit gives the workers a git that can be held.
func (r *run) installGit(ctx context.Context) error {
	git, err := exec.LookPath("git")
	if err != nil {
		return err
	}
	wrapper := filepath.Join(r.bin(), "git")
	return errors.Join(process.Build(ctx, wrapper, "./internal/harness/faults/git"), os.Symlink(git, wrapper+"-real"))
}

// newWorkspace returns an empty git repository.
func (r *run) newWorkspace(conversation string) (string, error) {
	dir := filepath.Join(r.Dir, "workspaces", conversation)
	if output, err := r.command(nil, "git", "init", "--template=", dir).CombinedOutput(); err != nil {
		return "", fmt.Errorf("git init: %w: %s", err, output)
	}
	return filepath.EvalSymlinks(dir)
}

// filesIn lists what agents have written in a workspace, if there is one.
func filesIn(workspace string) ([]string, error) {
	if workspace == "" {
		return nil, nil
	}
	return fs.Glob(os.DirFS(workspace), "[^.]*")
}
