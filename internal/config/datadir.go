package config

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"
)

// MakeDataDir creates the data folder, or makes it private if it is not.
func (c *Config) MakeDataDir() error {
	if inside, err := filepath.Rel(c.DataDir, c.WorkspacesDir); err == nil && filepath.IsLocal(inside) {
		return fmt.Errorf("OAR_WORKSPACES_DIR takes a folder outside the data folder %s, which agents must stay out of", c.DataDir)
	}
	const private = 0o700
	if err := errors.Join(os.MkdirAll(c.DataDir, private), os.Chmod(c.DataDir, private)); err != nil {
		return fmt.Errorf("OAR_DATA_DIR takes a folder that this user owns: %w", err)
	}
	return nil
}

// StorePath is the embedded store's file.
func (c *Config) StorePath() string { return filepath.Join(c.DataDir, "oar.db") }

// TokenPath is where a generated token is kept.
func (c *Config) TokenPath() string { return filepath.Join(c.DataDir, "token") }

// EnsureToken sets Token from the data folder if it is unset, and generates one the first time.
func (c *Config) EnsureToken() (err error) {
	if c.Token == "" {
		if c.Token, err = kept(c.TokenPath(), rand.Text()); err == nil && !validToken.MatchString(c.Token) {
			return fmt.Errorf("%s must hold %s; delete it to get a new token", c.TokenPath(), takesPrintable)
		}
	}
	return err
}

// EnsurePool sets Pool from the data folder if it is unset. It is kept there because a host's name
// can change, on a laptop with each network, while its files stay.
func (c *Config) EnsurePool() error {
	if c.Pool != "" {
		return nil
	}
	host, _ := os.Hostname() // a host without a name gets the default below
	host = strings.Trim(regexp.MustCompile(`[^a-z0-9._-]+`).ReplaceAllString(strings.ToLower(host), "-"), "._-")
	path := filepath.Join(c.DataDir, "pool")
	pool, err := kept(path, cmp.Or(host[:min(len(host), 63)], "default"))
	if c.Pool = strings.ToLower(pool); err == nil && !validPool.MatchString(c.Pool) {
		return fmt.Errorf("%s must hold a pool's name: up to 63 letters, digits, dots, dashes and underscores", path)
	}
	return err
}

// kept returns a file's value, and stores initial there first if it has none. Of two processes that
// start together, both get the same.
func kept(path, initial string) (string, error) {
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	content, err := os.ReadFile(path)
	if value := trim(string(content)); value != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return value, err
	}
	return initial, os.WriteFile(path, []byte(initial+"\n"), 0o600)
}
