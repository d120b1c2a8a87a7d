package functions

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/oar-relay/oar/internal/store"
)

const (
	cookieName      = "oar_session"
	sessionLifetime = 90 * 24 * time.Hour
	// wrongTokenDelay slows guessing. It delays only the wrong request, so nobody can lock the owner out.
	wrongTokenDelay = 250 * time.Millisecond
)

// A guard lets in those who have the token, or a session that was opened with it.
type guard struct {
	token     []byte
	tokenHash [sha256.Size]byte
	origins   *http.CrossOriginProtection
	// sessions holds each one's expiry, under a name from which no cookie can be made.
	sessions store.Table[time.Time]
}

func newGuard(options Options) *guard {
	g := &guard{
		token: []byte(options.Token), tokenHash: sha256.Sum256([]byte(options.Token)),
		origins: http.NewCrossOriginProtection(), sessions: store.NewTable[time.Time](options.Store, "sessions"),
	}
	if options.PublicURL != "" {
		_ = g.origins.AddTrustedOrigin(options.PublicURL) // the configuration has checked its form
	}
	return g
}

func (g *guard) admit(r *http.Request, open bool) error {
	header := r.Header.Get("Authorization")
	cookie, noCookie := r.Cookie(cookieName)
	switch {
	case open && r.Method == http.MethodPost:
		return g.checkOrigin(r)
	case open:
		return nil
	case len(header) >= len("bearer") && strings.EqualFold(header[:len("bearer")], "bearer"):
		return g.checkToken(r.Context(), header[len("bearer"):])
	case noCookie != nil:
		return huma.Error401Unauthorized("This needs the relay's token, in the header \"Authorization: Bearer <token>\".")
	}
	if err := g.checkOrigin(r); err != nil {
		return err
	}
	return g.checkSession(r.Context(), cookie.Value)
}

// recheckInterval is how long a request can outlast the session that it came with.
const recheckInterval = 15 * time.Second

// whileAdmitted returns a context that ends once a request would be refused, with that as the cause.
func (g *guard) whileAdmitted(parent context.Context, r *http.Request) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(parent)
	if r.Header.Get("Cookie") != "" { // the token cannot change while the process runs
		go g.recheck(r.WithContext(ctx), cancel)
	}
	return ctx, func() { cancel(nil) }
}

func (g *guard) recheck(r *http.Request, refuse context.CancelCauseFunc) {
	for ticks := time.Tick(recheckInterval); ; {
		select {
		case <-ticks:
			if refusal, ok := errors.AsType[huma.StatusError](g.admit(r, false)); ok {
				refuse(refusal)
			}
		case <-r.Context().Done():
			return
		}
	}
}

// checkOrigin refuses reads too: a page on another port of localhost is sent the cookie as well.
func (g *guard) checkOrigin(r *http.Request) error {
	if g.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil {
		return huma.Error403Forbidden("A browser may call the relay only from its own page. Behind a proxy, set OAR_PUBLIC_URL.")
	}
	return nil
}

func (g *guard) checkToken(ctx context.Context, token string) error {
	if given := sha256.Sum256([]byte(strings.TrimSpace(token))); subtle.ConstantTimeCompare(given[:], g.tokenHash[:]) == 1 {
		return nil
	}
	select {
	case <-time.After(wrongTokenDelay):
	case <-ctx.Done():
	}
	return huma.Error401Unauthorized("The token is wrong.")
}

// sessionName depends on the token, so changing that ends every session.
func (g *guard) sessionName(cookie string) string {
	mac := hmac.New(sha256.New, g.token)
	mac.Write([]byte(cookie))
	return hex.EncodeToString(mac.Sum(nil))
}

func (g *guard) checkSession(ctx context.Context, cookie string) error {
	expiry, _, err := g.sessions.Get(ctx, g.sessionName(cookie))
	if err == nil && time.Now().After(expiry) {
		return huma.Error401Unauthorized("This session has ended. Sign in again.")
	}
	return err
}

func (g *guard) openSession(ctx context.Context) (cookie string, err error) {
	all, err := g.sessions.All(ctx)
	for name, expiry := range all {
		if err == nil && time.Now().After(expiry) {
			err = g.sessions.Delete(ctx, name)
		}
	}
	if err != nil {
		return "", err
	}
	cookie = rand.Text()
	return cookie, g.sessions.Put(ctx, g.sessionName(cookie), time.Now().Add(sessionLifetime))
}
