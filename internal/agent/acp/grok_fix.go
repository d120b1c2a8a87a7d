package acp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/launcher"
)

const (
	grokPackage = "@xai-official/grok"
	// grokVersion is the one that the tests run.
	grokVersion = "1.0.41"
	// fixTimeout outlasts a slow download and a device code.
	fixTimeout = 30 * time.Minute
	// promptPoll is how often the login's messages are looked at.
	promptPoll = 100 * time.Millisecond
)

// grokFolder holds the copy of Grok that the relay installed.
func grokFolder(machine agent.Machine) string { return filepath.Join(machine.DataDir, "grok") }

// Fix implements agent.Fixer.
func (d grokDriver) Fix(ctx context.Context, fix agent.Fix, report func(agent.Progress)) error {
	ctx, cancel := context.WithTimeout(ctx, fixTimeout)
	defer cancel()
	switch fix {
	case agent.FixInstall:
		return d.install(ctx, report)
	case agent.FixSignIn:
		return d.signIn(ctx, report)
	}
	return fmt.Errorf("there is no fix called %q for Grok", fix)
}

// install works in a folder of its own, and moves the program into place only once it has run.
func (d grokDriver) install(ctx context.Context, report func(agent.Progress)) error {
	npm, node := d.machine.Find("", "npm"), d.machine.Find("", "node")
	if npm == "" || node == "" {
		return errors.New("installing Grok needs npm and Node.js 20 or later on the worker's PATH")
	}
	target, err := filepath.Abs(grokFolder(d.machine))
	if err != nil {
		return err
	}
	stage, err := newStage(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(stage) }()
	// With its home in the stage, the package leaves the user's own Grok alone.
	home := map[string]string{"GROK_HOME": stage}
	// Neither npm nor the package's launcher needs Grok's key.
	installer := d.machine.Launcher
	installer.Passed = nil
	run := func(path string, args ...string) error {
		_, err := installer.Output(ctx, launcher.Command{Path: path, Args: args, Dir: stage, Set: home})
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s failed: %s", filepath.Base(path), oneLine(err.Error()))
		}
		return err
	}

	report(agent.Progress{Text: "Downloading " + grokPackage + " " + grokVersion + "."})
	if err := run(npm, "install", "--prefix", stage, "--global=false", "--include=optional", "--ignore-scripts",
		"--no-audit", "--no-fund", "--no-update-notifier", grokPackage+"@"+grokVersion); err != nil {
		return err
	}
	report(agent.Progress{Text: "Unpacking Grok."})
	// The package's launcher unpacks the program into GROK_HOME/bin, and runs it.
	if err := run(node, filepath.Join(stage, "node_modules", grokPackage, "bin", "grok"), "--version"); err != nil {
		return err
	}
	if err := os.Rename(target, filepath.Join(stage, "replaced")); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.Rename(filepath.Join(stage, "bin"), target)
}

// newStage makes a folder to install in, and clears away those of installs that were killed.
func newStage(parent string) (string, error) {
	const pattern = "grok-install-*"
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(parent)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		isStage, _ := filepath.Match(pattern, entry.Name())
		if info, err := entry.Info(); isStage && err == nil && time.Since(info.ModTime()) > fixTimeout {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
	return os.MkdirTemp(parent, pattern)
}

// devicePrompt matches the link and the code, each of which the login prints on a line of its own.
var devicePrompt = regexp.MustCompile(`(?ms)^\s*(https?://\S+)\s*$.*?^\s*([A-Z0-9][A-Z0-9-]{3,})\s*\n`)

func (d grokDriver) signIn(ctx context.Context, report func(agent.Progress)) error {
	command, err := locateGrok(d.machine)
	if err != nil {
		return err
	}
	command.Args, command.Dir = []string{"login", "--device-auth"}, d.machine.Home()
	login, err := d.machine.Start(ctx, command)
	if err != nil {
		return err
	}
	defer login.Close()

	poll := time.NewTicker(promptPoll)
	defer poll.Stop()
	for {
		select {
		case <-poll.C:
			if match := devicePrompt.FindStringSubmatch(ansi.Strip(login.Stderr())); match != nil {
				poll.Stop()
				report(agent.Progress{Text: "Open the link and confirm the code.", URL: match[1], Code: match[2]})
			}
		case <-ctx.Done():
			return ctx.Err()
		case <-login.Done():
			if err := login.Err(); err != nil {
				return fmt.Errorf("signing in to Grok failed (%w): %s", err, oneLine(login.Stderr()))
			}
			return nil
		}
	}
}
