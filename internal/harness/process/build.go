package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

// RelayPackage is the package of oar.
const RelayPackage = "./cmd/oar"

// Root is the repository's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Build compiles a package to path. Both are absolute or relative to Root.
func Build(ctx context.Context, path, pkg string, flags ...string) error {
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-o", path}, flags, []string{pkg})...)
	if cmd.Dir = Root(); !slices.Contains(flags, "-race=true") {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // as in a release
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w: %s", pkg, err, output)
	}
	return nil
}
