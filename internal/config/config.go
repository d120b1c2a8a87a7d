// Package config reads the relay's settings from the environment and its data folder.
package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/adrg/xdg"

	"github.com/oar-relay/oar/internal/turn"
)

// Config holds every OAR_ variable. The doc tags are the configuration reference.
type Config struct {
	Addr      string `env:"OAR_ADDR" envDefault:"127.0.0.1:3333" doc:"Where the API listens. With no host, 0.0.0.0 or [::], that is every network interface."`
	PublicURL string `env:"OAR_PUBLIC_URL" doc:"The address behind a proxy or tunnel, for links, notifications and the origin check."`
	Token     string `env:"OAR_TOKEN" doc:"The access token: 16 characters or more. If unset, one is generated and kept in the data folder; oar api requires it."`
	URL       string `env:"OAR_URL" doc:"The relay that client commands talk to. If unset, the one on this machine."`

	DataDir       string `env:"OAR_DATA_DIR" doc:"The data folder, mode 0700. If unset, oar/ in the user's state folder."`
	WorkspacesDir string `env:"OAR_WORKSPACES_DIR" doc:"Where the relay makes folders and worktrees, outside the data folder. If unset, ~/oar-workspaces."`
	RedisURL      string `env:"OAR_REDIS_URL" doc:"A redis:// or rediss:// URL; with ?master_name=… it names Sentinels. If unset, the embedded store."`
	Pool          string `env:"OAR_POOL" doc:"Names the workers that see the same files. If unset, the host's name at first start, kept in the data folder."`
	Concurrency   int    `env:"OAR_CONCURRENCY" envDefault:"8" min:"1" doc:"How many turns a worker works on at once, and how many idle agents it keeps warm."`
	MaxAgents     *int   `env:"OAR_MAX_AGENTS" min:"1" doc:"How many agents a worker keeps at once, those that wait on a card too. If unset, what half its memory holds at 300 MB each, and at least twice OAR_CONCURRENCY."`

	MaxAttempts       int           `env:"OAR_MAX_ATTEMPTS" envDefault:"5" min:"1" doc:"How many attempts a message gets."`
	RetryStuck        time.Duration `env:"OAR_RETRY_STUCK" envDefault:"30s" doc:"The wait after a turn was stuck."`
	RetryDied         time.Duration `env:"OAR_RETRY_DIED" envDefault:"2s" doc:"The wait after a worker or its agent died."`
	RetryFailure      time.Duration `env:"OAR_RETRY_FAILURE" envDefault:"1m" doc:"The first wait after a reported failure. It doubles."`
	RetryEarlyFailure time.Duration `env:"OAR_RETRY_EARLY_FAILURE" envDefault:"10s" doc:"The first wait after a failure within 15 s of the start, before any output. It doubles."`

	HeartbeatInterval time.Duration  `env:"OAR_HEARTBEAT_INTERVAL" envDefault:"10s" min:"1s" doc:"How often a worker reports."`
	JanitorInterval   time.Duration  `env:"OAR_JANITOR_INTERVAL" envDefault:"15s" min:"1s" doc:"How often the janitor checks."`
	InactivityTimeout time.Duration  `env:"OAR_INACTIVITY_TIMEOUT" envDefault:"10m" doc:"A turn that its worker has not reported for this long is stuck."`
	OfflineTimeout    time.Duration  `env:"OAR_OFFLINE_TIMEOUT" envDefault:"45s" doc:"A worker with no heartbeat for this long is offline."`
	MaxTurnDuration   time.Duration  `env:"OAR_MAX_TURN_DURATION" envDefault:"60m" doc:"The max turn duration until Settings sets one. 0 is no limit."`
	BackgroundTimeout time.Duration  `env:"OAR_BACKGROUND_TIMEOUT" envDefault:"4h" doc:"The background task timeout until Settings sets one. 0 is no limit."`
	StallIdle         time.Duration  `env:"OAR_TURN_STALL_IDLE" envDefault:"120s" doc:"How long an idle runtime may be silent. 0 turns the silence watch off."`
	StallModel        *time.Duration `env:"OAR_TURN_STALL_MODEL" doc:"The same during a model request. If unset, 2.5 times the idle window: 300s. 0 is no limit."`
	StallTool         *time.Duration `env:"OAR_TURN_STALL_TOOL" doc:"The same during a tool call. If unset, 15 times the idle window: 30m. 0 is no limit."`
	CardTimeout       time.Duration  `env:"OAR_CARD_TIMEOUT" envDefault:"8h" doc:"How long a card waits for its answer."`
	ShutdownGrace     time.Duration  `env:"OAR_SHUTDOWN_GRACE" envDefault:"20s" doc:"How long running turns get after SIGTERM or SIGINT. A second signal ends it."`
	Retention         time.Duration  `env:"OAR_RETENTION" envDefault:"0" doc:"Deletes conversations that have been idle this long. 0 keeps them."`

	WebhookURLs   []string `env:"OAR_WEBHOOK_URLS" doc:"Where to post webhooks, with commas between. If unset, none are sent."`
	WebhookSecret string   `env:"OAR_WEBHOOK_SECRET" doc:"Signs the webhooks: whsec_ and 24 to 64 random bytes in base64."`

	LogLevel  slog.Level `env:"OAR_LOG_LEVEL" envDefault:"info" doc:"One of debug, info, warn and error."`
	LogFormat string     `env:"OAR_LOG_FORMAT" envDefault:"text" doc:"Either text or json."`

	// The drivers read these themselves.
	ClaudePath  string `env:"OAR_CLAUDE_PATH" doc:"The Claude Code program. If unset, found on the PATH."`
	CopilotPath string `env:"OAR_COPILOT_PATH" doc:"The Copilot program. If unset, found on the PATH."`
	GrokPath    string `env:"OAR_GROK_PATH" doc:"The Grok program. If unset, found on the PATH or in the data folder."`
	CursorPath  string `env:"OAR_CURSOR_PATH" doc:"The Cursor program. If unset, found on the PATH."`
	ACPCommand  string `env:"OAR_ACP_COMMAND" doc:"The command line of the acp provider."`
}

// Load reads the configuration from an environment. It touches no file.
func Load(environ map[string]string) (*Config, error) {
	c := &Config{}
	if err := parse(c, environ); err != nil {
		return nil, err
	}
	// Browsers send an origin in lower case.
	c.PublicURL, c.Pool, c.LogFormat = strings.ToLower(strings.TrimRight(c.PublicURL, "/")), strings.ToLower(c.Pool), strings.ToLower(c.LogFormat)
	c.WebhookURLs = strings.Fields(strings.Join(c.WebhookURLs, " "))
	var dataErr, workspacesErr error
	c.DataDir, dataErr = folder(c.DataDir, filepath.Join(xdg.StateHome, "oar"))
	c.WorkspacesDir, workspacesErr = folder(c.WorkspacesDir, filepath.Join(xdg.Home, "oar-workspaces"))
	return c, errors.Join(dataErr, workspacesErr, c.check())
}

func folder(path, fallback string) (string, error) {
	if path == "" {
		return fallback, nil
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok { // a service manager's environment has no shell to expand it
		path = filepath.Join(xdg.Home, rest)
	}
	return filepath.Abs(path)
}

// PoolPattern is what a pool's name looks like.
const PoolPattern = `^[a-z0-9][a-z0-9._-]{0,62}$`

var (
	validPool  = regexp.MustCompile(PoolPattern)
	validToken = regexp.MustCompile(`^[!-~]{16,}$`)
)

const takesPrintable = "16 or more printable ASCII characters, without spaces"

func (c *Config) check() error {
	var errs []error
	require := func(ok bool, name, takes string) {
		if !ok {
			errs = append(errs, fmt.Errorf("%s takes %s", name, takes))
		}
	}
	_, port, err := net.SplitHostPort(c.Addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	require(err == nil, "OAR_ADDR", fmt.Sprintf("a host and a port, such as 127.0.0.1:3333, not %q", c.Addr))
	require(c.PublicURL == originOf(c.PublicURL), "OAR_PUBLIC_URL", "an address with no path, such as https://relay.example.com")
	for i, webhook := range c.WebhookURLs {
		require(originOf(webhook) != "", "OAR_WEBHOOK_URLS", fmt.Sprintf("http or https URLs with commas between, and number %d is not one", i+1))
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(c.WebhookSecret, "whsec_"))
	require(len(c.WebhookURLs) == 0 || err == nil && len(key) >= 24 && len(key) <= 64,
		"OAR_WEBHOOK_SECRET", "whsec_ and 24 to 64 random bytes in base64, as from: echo whsec_$(openssl rand -base64 32)")
	require(c.LogFormat == "text" || c.LogFormat == "json", "OAR_LOG_FORMAT", "text or json")
	require(c.Token == "" || validToken.MatchString(c.Token), "OAR_TOKEN", takesPrintable)
	require(c.Pool == "" || validPool.MatchString(c.Pool), "OAR_POOL", "up to 63 letters, digits, dots, dashes and underscores")
	longerThanBeat := "a duration longer than OAR_HEARTBEAT_INTERVAL, which is " + c.HeartbeatInterval.String()
	require(c.OfflineTimeout > c.HeartbeatInterval, "OAR_OFFLINE_TIMEOUT", longerThanBeat)
	require(c.InactivityTimeout > c.HeartbeatInterval, "OAR_INACTIVITY_TIMEOUT", longerThanBeat)
	return errors.Join(errs...)
}

// originOf returns the scheme and host of an http or https URL, or "" for anything else.
func originOf(text string) string {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return ""
	}
	return parsed.Scheme + "://" + parsed.Host
}

// agentBytes is the memory of one agent: Claude Code takes about 215 MB, and Copilot 285.
const agentBytes = 300 << 20

// AgentLimit is how many agents a worker may keep.
func (c *Config) AgentLimit() int {
	if c.MaxAgents != nil {
		return *c.MaxAgents
	}
	memory, _ := memlimit.FromSystem() // 0 if it is not known
	if limit, err := memlimit.FromCgroup(); err == nil {
		memory = min(memory, limit)
	}
	return max(int(memory/2/agentBytes), 2*c.Concurrency) //nolint:gosec // the quotient is small
}

// NewLogger returns a logger with the configured level and format.
func (c *Config) NewLogger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// Rules returns the limits for the state machine.
func (c *Config) Rules(providers map[string]turn.Traits) *turn.Rules {
	stall := turn.StallFor(c.StallIdle)
	if c.StallModel != nil {
		stall.Model = *c.StallModel
	}
	if c.StallTool != nil {
		stall.Tool = *c.StallTool
	}
	return &turn.Rules{
		MaxAttempts: c.MaxAttempts,
		Backoff: map[turn.Cause]turn.Backoff{
			turn.CauseStuck:        {First: c.RetryStuck},
			turn.CauseWorkerDied:   {First: c.RetryDied},
			turn.CauseFailure:      {First: c.RetryFailure, Doubles: true},
			turn.CauseEarlyFailure: {First: c.RetryEarlyFailure, Doubles: true},
		},
		Inactivity: c.InactivityTimeout, CardTimeout: c.CardTimeout,
		MaxTurn: c.MaxTurnDuration, BackgroundTimeout: c.BackgroundTimeout,
		DispatchCheck: c.JanitorInterval, Stall: stall, Providers: providers,
	}
}
