//go:build unix

package workspace

import (
	"os/exec"
	"syscall"
)

// detach leaves git and ssh no terminal to ask on. SIGTERM lets git remove its lock files.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
}
