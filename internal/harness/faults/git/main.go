//go:build linux

// Git is the git on a worker's PATH in the fault harness. It passes a gate, and becomes the real one.
package main

import (
	"log"
	"os"
	"slices"
	"syscall"

	"github.com/oar-relay/oar/internal/harness/faults/gate"
)

func main() {
	if folder := slices.Index(os.Args, "-C") + 1; folder > 0 && slices.Contains(os.Args, "status") {
		gate.Git.Pass(os.Args[folder])
	}
	self, err := os.Executable()
	if err == nil {
		err = syscall.Exec(self+"-real", os.Args, os.Environ())
	}
	log.Fatal(err)
}
