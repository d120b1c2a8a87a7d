package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/openapi"
)

// An address is how a relay is reached. oar serve leaves its own in the data folder, so that the
// other commands find it on any port.
type address struct {
	URL       string `json:"url"`
	PublicURL string `json:"public_url,omitempty"`
	// Everywhere says that the relay listens on every network interface, though URL names loopback.
	Everywhere bool `json:"everywhere,omitempty"`
}

// addressOf says how this machine reaches a listening address.
func addressOf(addr, publicURL string) address {
	host, port, _ := net.SplitHostPort(addr) // a listener's address has both, and so has OAR_ADDR
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return address{URL: "http://127.0.0.1:" + port, PublicURL: publicURL, Everywhere: true}
	}
	return address{URL: "http://" + addr, PublicURL: publicURL}
}

const listensEverywhere = "The relay listens on every network interface, so other machines can reach it, over plain HTTP."

func addressPath(c *config.Config) string { return filepath.Join(c.DataDir, "address.json") }

// announce records where this relay listens, until withdraw is called.
func announce(c *config.Config, addr net.Addr) (withdraw func(), err error) {
	content, err := json.Marshal(addressOf(addr.String(), c.PublicURL))
	if err != nil {
		return nil, err
	}
	withdraw = func() { _ = os.Remove(addressPath(c)) } // a stale address only names a relay that does not answer
	return withdraw, os.WriteFile(addressPath(c), content, 0o600)
}

func localAddress(c *config.Config, environ map[string]string) address {
	var announced address
	content, _ := os.ReadFile(addressPath(c))
	_ = json.Unmarshal(content, &announced) // without a readable one, the configuration decides
	named := config.Clean(environ["OAR_ADDR"]) != "" && !strings.HasSuffix(c.Addr, ":0")
	if configured := addressOf(c.Addr, announced.PublicURL); announced.URL == "" || named && configured.URL != announced.URL {
		announced = configured
	}
	announced.PublicURL = cmp.Or(c.PublicURL, announced.PublicURL)
	return announced
}

// A target is the relay that the environment points to.
type target struct {
	address
	token string
	// own says that it is the relay of this machine's data folder.
	own bool
}

func findRelay(environ map[string]string) (target, error) {
	c, err := config.Load(environ)
	if err != nil {
		return target{}, err
	}
	t := target{address: localAddress(c, environ), token: c.Token, own: true}
	if named := strings.TrimRight(c.URL, "/"); named != "" && named != t.URL {
		t.address, t.own = address{URL: named}, false
	}
	if t.token != "" {
		return t, nil
	}
	if !t.own {
		return t, errors.New("OAR_URL needs OAR_TOKEN: the token in this machine's data folder goes to no other relay")
	}
	content, err := os.ReadFile(c.TokenPath())
	if t.token = strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(addressPath(c)); err == nil {
			return t, errors.New("the relay here was started with OAR_TOKEN; set the same for this command")
		}
		return t, exit(exitUnreachable, "no relay has run with the data folder %s. Start one with `oar serve`, or set OAR_URL and OAR_TOKEN.", c.DataDir)
	}
	return t, err
}

// connect returns a client of the relay, once that has answered.
func connect(environ map[string]string) (*openapi.Relay, error) {
	t, err := findRelay(environ)
	if err != nil {
		return nil, err
	}
	relay, err := openapi.New(t.URL, t.token)
	if err != nil {
		return nil, fmt.Errorf("OAR_URL: %w", err)
	}
	if t.own {
		relay.HTTP.Transport = &http.Transport{} // no proxy gets to see the token
	}
	// Later calls outlast an outage. This one tells at once that there is no relay, and carries no token.
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	probe, _ := openapi.New(t.URL, "") // the URL has just passed
	probe.HTTP = relay.HTTP
	if _, err := probe.CheckHealth(ctx); err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		advice := "Check OAR_URL."
		if t.own {
			advice = "Start one with `oar serve`."
		}
		return nil, exit(exitUnreachable, "no relay answers at %s (%v). %s", relay.URL(), err, advice)
	}
	return relay, nil
}

// isLoopback reports whether a URL leads to this machine only.
func isLoopback(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}

// sharesFiles reports whether the relay runs on this machine, where the current folder means something to it.
func sharesFiles(relay *openapi.Relay) bool {
	parsed, _ := url.Parse(relay.URL()) // the client has checked it
	own, _ := net.InterfaceAddrs()      // without them, only loopback counts
	return isLoopback(relay.URL()) || slices.ContainsFunc(own, func(addr net.Addr) bool {
		return strings.HasPrefix(addr.String(), parsed.Hostname()+"/")
	})
}
