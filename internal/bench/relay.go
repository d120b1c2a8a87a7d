package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// A relay is one oar serve, and its Redis if it has one, in a folder of their own.
type relay struct {
	url, token, dir string
	http            *http.Client
	// processes has oar last.
	processes []*exec.Cmd
	startUp   time.Duration
}

func startRelay(ctx context.Context, binary string, onRedis bool) (r *relay, err error) {
	r = &relay{token: rand.Text(), http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2000}}}
	if r.dir, err = os.MkdirTemp("", "oar-bench-"); err != nil {
		return r, err
	}
	addr, err := freeAddr(ctx)
	if err != nil {
		return r, err
	}
	r.url = "http://" + addr
	oar := exec.CommandContext(ctx, binary)
	oar.Env = []string{"HOME=" + r.dir, "OAR_DATA_DIR=" + filepath.Join(r.dir, "data"), "OAR_TOKEN=" + r.token, "OAR_ADDR=" + addr, "OAR_CONCURRENCY=1000"}
	oar.Stderr = os.Stderr
	if onRedis {
		url, err := r.startRedis(ctx)
		if err != nil {
			return r, err
		}
		oar.Env = append(oar.Env, "OAR_REDIS_URL="+url)
	}
	began := time.Now()
	err = r.start(ctx, oar, func() error { return r.call(ctx, http.MethodGet, "/readyz", nil, nil) })
	r.startUp = time.Since(began)
	return r, err
}

func (r *relay) startRedis(ctx context.Context) (url string, err error) {
	addr, err := freeAddr(ctx)
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(addr)
	redis := exec.CommandContext(ctx, "redis-server", "--bind", host, "--port", port, "--dir", r.dir, "--save", "", "--appendonly", "yes", "--appendfsync", "everysec")
	return "redis://" + addr, r.start(ctx, redis, func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (r *relay) start(ctx context.Context, cmd *exec.Cmd, ready func() error) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	r.processes = append(r.processes, cmd)
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
		if err := ready(); err == nil {
			return nil
		} else if time.Now().After(deadline) || ctx.Err() != nil {
			return fmt.Errorf("%s did not start: %w", cmd.Path, err)
		}
	}
}

func freeAddr(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (r *relay) close() error {
	r.http.CloseIdleConnections()
	for _, cmd := range slices.Backward(r.processes) {
		_ = cmd.Process.Kill() // it may have ended by itself
		_ = cmd.Wait()
	}
	return os.RemoveAll(r.dir)
}

// usage is what the relay has used so far. It comes from /proc, so the benchmark needs Linux.
type usage struct {
	// cpu includes Redis; megabytes is the resident size of oar alone.
	cpu       time.Duration
	megabytes float64
}

func (r *relay) usage() (used usage, err error) {
	for _, cmd := range r.processes {
		process, err := procfs.NewProc(cmd.Process.Pid)
		if err != nil {
			return used, err
		}
		stat, err := process.Stat()
		if err != nil {
			return used, err
		}
		used.cpu += time.Duration(stat.CPUTime() * float64(time.Second))
		used.megabytes = float64(stat.ResidentMemory()) / 1e6
	}
	return used, nil
}

// measure returns how long some work took, the CPU that the relay spent on it, and its size after.
func (r *relay) measure(work func() error) (took time.Duration, used usage, err error) {
	before, err := r.usage()
	if err != nil {
		return 0, used, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return 0, used, err
	}
	took = time.Since(began)
	used, err = r.usage()
	used.cpu -= before.cpu
	return took, used, err
}
