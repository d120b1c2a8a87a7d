package main

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/harness/process"
)

// A relay is the trial's subject, with a store of its own.
type relay struct {
	*trial
	addr, token, redisAddr string
	env, commandLine       []string
	// redis is nil on the embedded store.
	server, redis *program
	readyAfter    time.Duration
}

// The baseline's queues: GroupMQ keeps a conversation's turns in order, and BullMQ does not.
const (
	groupMQ = "groupmq"
	bullMQ  = "bullmq"
)

const (
	pool         = "bench"
	nodePrograms = "internal/harness/bench/baseline/dist/"
)

// serve starts the subject on an empty store.
func (t *trial) serve(env ...string) *relay { return t.serveWith(groupMQ, env...) }

// serveWith also says which queue the baseline is to use.
func (t *trial) serveWith(queue string, env ...string) *relay {
	r := t.newRelay(env...)
	if t.subject == node {
		r.launch("node", nodePrograms+"main.js", queue)
	} else {
		r.launch(*oarPath, "serve")
	}
	return r
}

// newRelay prepares the store and the settings, and launches no server yet.
func (t *trial) newRelay(env ...string) *relay {
	r := &relay{trial: t, token: rand.Text()}
	r.env = append([]string{"OAR_DATA_DIR=" + t.folder(), "OAR_TOKEN=" + r.token, "OAR_ADDR=127.0.0.1:0", "OAR_POOL=" + pool, "OAR_CONCURRENCY=1000", "OAR_LOG_LEVEL=warn"}, env...)
	if t.subject == embedded {
		return r
	}
	var err error
	r.redisAddr, err = process.FreeAddr(t.ctx)
	t.check(err)
	r.env = append(r.env, "OAR_REDIS_URL=redis://"+r.redisAddr)
	r.redis = t.adopt(process.StartRedis(t.ctx, r.redisAddr, t.folder(), nil, "--appendfsync", "everysec"))
	return r
}

// launch starts the server and waits until it is ready.
func (r *relay) launch(commandLine ...string) {
	began := time.Now()
	server, addr, err := process.StartRelay(r.ctx, r.command(r.env, commandLine[0], commandLine[1:]...), nil)
	r.readyAfter = time.Since(began)
	r.commandLine, r.addr, r.server = commandLine, addr, r.adopt(server, err)
}

func (r *relay) restart() {
	r.server.stop()
	r.launch(r.commandLine...)
}

// remote prepares a program that finds the relay through its environment.
func (r *relay) remote(path string, args ...string) *exec.Cmd {
	return r.command([]string{"OAR_URL=http://" + r.addr, "OAR_TOKEN=" + r.token}, path, args...)
}

func (r *relay) cli(args ...string) []byte { return r.output(r.remote(*oarPath, args...)) }

// redisInfo returns a number from Redis's INFO, on a connection that it does not keep.
func (r *relay) redisInfo(section, name string) float64 {
	client := redis.NewClient(&redis.Options{Addr: r.redisAddr})
	defer client.Close()
	info := client.InfoMap(r.ctx, section)
	r.check(info.Err())
	value, err := strconv.ParseFloat(info.Item(section, name), 64)
	r.check(err)
	return value
}

func (t *trial) folder() string {
	dir, err := os.MkdirTemp(t.dir, "")
	t.check(err)
	return dir
}
