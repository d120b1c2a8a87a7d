package copilot

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/github/copilot-sdk/go/rpc"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/launcher"
)

//go:embed extension.mjs
var extensionSource []byte

// interactiveVariables turn extensions on for one run, where --experimental would be saved in the
// user's settings, and keep the CLI from taking the worker's terminal and desktop for its own.
var interactiveVariables = map[string]string{
	"COPILOT_CLI_ENABLED_FEATURE_FLAGS":     "EXTENSIONS",
	"COPILOT_SETUP_TERMINAL":                "false",
	"COPILOT_MULTIPLEXER":                   "none",
	"COPILOT_DISABLE_DESKTOP_NOTIFICATIONS": "1",
	"TERM":                                  "xterm-256color",
}

func openInteractive(ctx context.Context, s *session, l launch) (agent.Agent, error) {
	if s.account.hosted() { // signed out, the interactive CLI would wait at its prompt
		cli, err := startHeadless(ctx, l)
		if err != nil {
			return nil, err
		}
		cli.close()
	}
	private, err := os.MkdirTemp("", "oar") // the scratch folder's path may be too long for a socket
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(private, "socket"))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	process, err := startInteractive(ctx, l, listener.Addr().String())
	if err != nil {
		return nil, err
	}
	screen := &terminal{keyboard: process.Stdin}
	s.link = newLink(process, screen.lastWords)
	s.link.workers.Go(func() { screen.watch(process.Stdout) })

	ctx, release := s.link.bound(ctx)
	defer release()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	extension, err := listener.Accept()
	if err != nil {
		err = s.link.explain(errors.New("it did not load the relay's extension"))
		if l.resume && strings.Contains(screen.lastWords(), "could not be loaded") {
			err = errors.Join(errCannotResume, err)
		}
		return nil, err
	}
	screen.extensionLoaded.Store(true)
	context.AfterFunc(s.link.up, func() { _ = extension.Close() })
	if err := s.link.connect(ctx, extension, extension); err != nil {
		return nil, err
	}
	config := s.config()
	config.SuppressResumeEvent = true
	if s.remote, err = s.link.client.ResumeSession(ctx, l.sessionID, config); err != nil {
		return nil, s.link.explain(err)
	}
	// The user's settings may start new sessions with everything allowed.
	set, err := s.remote.RPC.Permissions.SetMode(ctx, &rpc.PermissionsSetModeRequest{Mode: rpc.PermissionModeManual})
	if err == nil && set.Mode != rpc.PermissionModeManual {
		err = fmt.Errorf("it stays in the permission mode %q", set.Mode)
	}
	if err != nil {
		return nil, s.link.explain(err)
	}
	s.waits[unnamedServers] = &wait{what: "its MCP servers to start", server: true}
	return s, nil
}

func startInteractive(ctx context.Context, l launch, socket string) (*proc.Process, error) {
	plugin, servers := filepath.Join(l.Scratch, "plugin"), filepath.Join(l.Scratch, "mcp.json")
	extension := filepath.Join(plugin, "extensions", "relay")
	serversJSON, err := json.Marshal(map[string]any{"mcpServers": toolServers(l.Tools)})
	if err := errors.Join(
		err,
		os.MkdirAll(extension, 0o700),
		os.WriteFile(filepath.Join(plugin, "plugin.json"), []byte(`{"name":"oar"}`), 0o600),
		os.WriteFile(filepath.Join(extension, "extension.mjs"), extensionSource, 0o600),
		os.WriteFile(filepath.Join(extension, "socket"), []byte(socket), 0o600),
		os.WriteFile(servers, serversJSON, 0o600),
	); err != nil {
		return nil, err
	}
	args := []string{
		"--no-auto-update",
		"--disallow-temp-dir",
		"--mode=interactive",
		"--session-id=" + l.sessionID,
		"--plugin-dir=" + plugin,
		"--additional-mcp-config=@" + servers,
		// This grants no tool. It lets this one extension answer permission requests.
		"--allow-tool=extension-permission-access(plugin:oar:relay)",
		// Either would restart the extension, and so cut the link.
		"--excluded-tools=extensions_reload,extensions_manage",
	}
	if l.Model != "" {
		args = append(args, "--model="+l.Model)
	}
	variables := maps.Clone(l.account.variables)
	maps.Copy(variables, interactiveVariables)
	return l.machine.Start(ctx, launcher.Command{Path: l.program, Args: args, Dir: l.Workspace, Set: variables, Terminal: true})
}
