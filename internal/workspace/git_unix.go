//go:build unix

package workspace

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// detach leaves git and ssh no terminal to ask on. SIGTERM lets git remove its lock files.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
}

// runHolding runs git with a lock on the file at path, which git keeps even if this process dies.
func (g git) runHolding(ctx context.Context, path string, args ...string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	fd := int(file.Fd())
	if err := syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return err
	}
	defer syscall.Flock(fd, syscall.LOCK_UN) //nolint:errcheck // matters only if git left a daemon behind

	g.inherited = []*os.File{file}
	_, err = g.run(ctx, args...)
	return err
}
