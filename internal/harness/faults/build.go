//go:build linux

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/oar-relay/oar/internal/harness/process"
)

const shiftVariable = "FAULTS_CLOCK_SHIFT"

const shiftSource = `package time

import "syscall"

var shiftSeconds = func() int64 {
	text, _ := syscall.Getenv("` + shiftVariable + `")
	shift, _ := ParseDuration(text)
	return int64(shift / Second)
}()
`

// BuildShifted compiles the relay against a package time whose wall clock is off by shiftVariable.
// Go reads the clock without libc, so libfaketime has no effect on it. The first build takes
// minutes, as every package depends on time.
func BuildShifted(ctx context.Context, path string, flags ...string) error {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return err
	}
	pkg := filepath.Join(strings.TrimSpace(string(root)), "src", "time")
	original, err := os.ReadFile(filepath.Join(pkg, "time.go"))
	if err != nil {
		return err
	}
	const reading = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	shifted := bytes.Replace(original, []byte(reading), []byte(reading+"\tsec += shiftSeconds\n"), 1)
	if bytes.Equal(shifted, original) {
		return errors.New("time.Now has changed in this version of Go, so its clock cannot be shifted")
	}
	dir, err := os.MkdirTemp("", "overlay")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": { // strings always encode
		filepath.Join(pkg, "time.go"):  filepath.Join(dir, "time.go"),
		filepath.Join(pkg, "shift.go"): filepath.Join(dir, "shift.go"),
	}})
	for name, content := range map[string][]byte{"time.go": shifted, "shift.go": []byte(shiftSource), "overlay.json": overlay} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return process.Build(ctx, path, process.RelayPackage, append(flags, "-overlay", filepath.Join(dir, "overlay.json"))...)
}
