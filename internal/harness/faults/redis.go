//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/harness/process"
)

const masterName = "oar"

// A server is a redis-server. It listens on a socket file, and all but the harness reach it through its proxy.
type server struct {
	name, dir string
	front     *proxy
	client    *redis.Client
	*process.Process
}

// A redisSet is a primary and, under Sentinel, its replica.
type redisSet struct {
	run              *run
	primary, replica *server
	// fronts stays the same when the two change places.
	fronts   []*proxy
	sentinel *process.Process
	control  *redis.Client
}

func (s *redisSet) start(ctx context.Context) (err error) {
	if s.primary, err = s.add(ctx, "redis-1"); err != nil || s.run.Store != Sentinel {
		return err
	}
	if s.replica, err = s.add(ctx, "redis-2"); err != nil {
		return err
	}
	return errors.Join(s.awaitReplica(ctx), s.startSentinel(ctx))
}

func (s *redisSet) add(ctx context.Context, name string) (*server, error) {
	dir := filepath.Join(s.run.Dir, name)
	socket := filepath.Join(dir, "socket")
	front, err := newProxy("unix", socket)
	if err != nil {
		return nil, err
	}
	s.fronts = append(s.fronts, front)
	added := &server{name: name, dir: dir, front: front, client: connect("unix", socket)}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return added, err
	}
	return added, s.launch(ctx, added)
}

func connect(network, addr string) *redis.Client {
	return redis.NewClient(&redis.Options{Network: network, Addr: addr, DialerRetries: 1, ReadTimeout: patience})
}

func (s *redisSet) launch(ctx context.Context, target *server) (err error) {
	args := []string{
		"--appendfsync", "always", "--repl-diskless-sync-delay", "0",
		"--replica-announce-ip", "127.0.0.1", "--replica-announce-port", target.front.port(),
	}
	if s.primary != nil && target != s.primary {
		args = append(args, "--replicaof", "127.0.0.1", s.primary.front.port())
	}
	target.Process, err = process.StartRedis(ctx, target.client.Options().Addr, target.dir, s.run.logOf(target.name), args...)
	return err
}

// neverDown keeps Sentinel from a failover that the schedule did not ask for, on a slow machine.
const neverDown = "3600000"

func (s *redisSet) startSentinel(ctx context.Context) error {
	addr, err := process.FreeAddr(ctx)
	if err != nil {
		return err
	}
	s.control = connect("tcp", addr)
	_, port, _ := net.SplitHostPort(addr) // it has both
	path := filepath.Join(s.run.Dir, "sentinel.conf")
	config := fmt.Sprintf("bind 127.0.0.1\nport %s\nsentinel monitor %[2]s 127.0.0.1 %[3]s 1\n"+
		"sentinel down-after-milliseconds %[2]s %[4]s\nsentinel failover-timeout %[2]s 3000\n", port, masterName, s.primary.front.port(), neverDown)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return err
	}
	if s.sentinel, err = process.Start(s.run.command(nil, "redis-server", path, "--sentinel"), s.run.logOf("sentinel")); err != nil {
		return err
	}
	return await(ctx, "Sentinel names the primary", func() bool { return s.named(ctx, s.primary) })
}

func (s *redisSet) named(ctx context.Context, target *server) bool {
	addr, _ := s.control.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", masterName).StringSlice() // none while Sentinel starts
	return slices.Contains(addr, target.front.port())
}

// url has each connection open with its node's name, by which a proxy picks its victims.
func (s *redisSet) url(node string) string {
	if s.control != nil {
		return fmt.Sprintf("redis://%s?master_name=%s&client_name=%s", s.control.Options().Addr, masterName, node)
	}
	return fmt.Sprintf("redis://%s?client_name=%s", s.fronts[0].addr(), node)
}

func (s *redisSet) close() {
	if s.control != nil {
		_ = s.control.Close() // nothing waits to be written
		s.sentinel.Kill()
	}
	for _, target := range []*server{s.primary, s.replica} {
		if target != nil {
			_ = target.client.Close()
			target.Kill()
			target.front.close()
		}
	}
}

// awaitReplica waits until the replica has, on disk, all that the primary has now.
func (s *redisSet) awaitReplica(ctx context.Context) error {
	primary := s.primary.client.InfoMap(ctx, "replication")
	written, err := strconv.Atoi(primary.Item("Replication", "master_repl_offset"))
	if err != nil {
		return errors.Join(primary.Err(), err)
	}
	return await(ctx, "the replica catches up", func() bool {
		info := s.replica.client.InfoMap(ctx)
		copied, _ := strconv.Atoi(info.Item("Replication", "slave_repl_offset")) // absent while it loads
		return copied >= written && info.Item("Replication", "master_link_status") == "up" &&
			info.Item("Persistence", "aof_rewrite_in_progress") == "0" && info.Item("Persistence", "aof_rewrite_scheduled") == "0"
	})
}

// failOver has Sentinel replace the primary, which has been killed, and brings that back as the replica.
func (s *redisSet) failOver(ctx context.Context) error {
	downAfter := func(millis string) error {
		return s.control.Do(ctx, "SENTINEL", "SET", masterName, "down-after-milliseconds", millis).Err()
	}
	if err := downAfter("1000"); err != nil {
		return err
	}
	if err := await(ctx, "Sentinel promotes the replica", func() bool {
		state, _ := s.control.Do(ctx, "SENTINEL", "MASTER", masterName).Result() // an error is no promotion
		fields, _ := state.(map[any]any)
		return fields["port"] == s.replica.front.port()
	}); err != nil {
		return err
	}
	s.primary, s.replica = s.replica, s.primary
	if err := downAfter(neverDown); err != nil {
		return err
	}
	return s.launch(ctx, s.replica)
}

// awaitCandidate waits until Sentinel could promote the replica.
func (s *redisSet) awaitCandidate(ctx context.Context) error {
	return errors.Join(s.awaitReplica(ctx), await(ctx, "Sentinel knows the replica", func() bool {
		replicas, _ := s.control.Do(ctx, "SENTINEL", "REPLICAS", masterName).Slice() // an error is no replica
		return slices.ContainsFunc(replicas, func(replica any) bool {
			fields, _ := replica.(map[any]any)
			return fields["flags"] == "slave"
		})
	}))
}

// newestLog returns the append-only file that the primary writes to, and its size.
func (s *redisSet) newestLog() (path string, size int64, err error) {
	dir := filepath.Join(s.primary.dir, "appendonlydir")
	manifest, err := os.ReadFile(filepath.Join(dir, "appendonly.aof.manifest"))
	if err != nil {
		return "", 0, err
	}
	lines := strings.Split(strings.TrimSpace(string(manifest)), "\n")
	var name string
	if _, err := fmt.Sscanf(lines[len(lines)-1], "file %s", &name); err != nil {
		return "", 0, err
	}
	path = filepath.Join(dir, name)
	info, err := os.Stat(path)
	if err != nil {
		return "", 0, err
	}
	return path, info.Size(), nil
}

// forgetFor is how much a fault makes Redis lose: what appendfsync everysec usually risks.
const forgetFor = time.Second
