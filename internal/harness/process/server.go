package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"time"
)

// patience is how long a server may take to start.
const patience = 2 * time.Minute

var (
	relayReady = regexp.MustCompile(`listening on http://(\S+)\n|Providers in pool`)
	redisReady = regexp.MustCompile(`(?i)ready to accept connections`)
)

// StartRelay runs oar serve, api or worker, and returns once it is ready. A worker has no address.
func StartRelay(ctx context.Context, cmd *exec.Cmd, log io.Writer) (p *Process, addr string, err error) {
	if p, err = startServer(ctx, cmd, log, relayReady); err != nil {
		return nil, "", err
	}
	return p, relayReady.FindStringSubmatch(p.Output())[1], nil
}

// StartRedis runs a redis-server with an append-only file in dir, and returns once it has loaded
// that. addr is a host and port, or the path of a socket. args add to its configuration.
func StartRedis(ctx context.Context, addr, dir string, log io.Writer, args ...string) (*Process, error) {
	listen := []string{"--port", "0", "--unixsocket", addr}
	if host, port, err := net.SplitHostPort(addr); err == nil {
		listen = []string{"--bind", host, "--port", port}
	}
	args = slices.Concat(listen, []string{"--dir", dir, "--save", "", "--appendonly", "yes"}, args)
	return startServer(ctx, exec.CommandContext(context.WithoutCancel(ctx), "redis-server", args...), log, redisReady)
}

func startServer(ctx context.Context, cmd *exec.Cmd, log io.Writer, ready *regexp.Regexp) (*Process, error) {
	p, err := Start(cmd, log)
	if err != nil {
		return nil, err
	}
	err = Await(ctx, patience, "it is ready", func() bool { return p.Exited() || ready.MatchString(p.Output()) })
	if err == nil && p.Exited() {
		err = errors.New(p.Wait().String())
	}
	if err != nil {
		p.Kill()
		return nil, fmt.Errorf("%s did not start: %w\n%s", cmd, err, p.Output())
	}
	return p, nil
}

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
