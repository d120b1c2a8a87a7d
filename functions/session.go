package functions

import (
	"context"
	"net/http"
	"strings"
)

// SignIn opens a browser's session.
type SignIn struct {
	Token string `json:"token" maxLength:"4096" doc:"The relay's access token."`
}

type signInInput struct {
	Origin string `header:"Origin" hidden:"true"`
	Body   SignIn
}

type cookieOutput struct {
	Cookie http.Cookie `header:"Set-Cookie" hidden:"true"`
}

type signOutInput struct {
	Cookie string `cookie:"oar_session" hidden:"true"`
}

func sessionCookie(value string, maxAge int, secure bool) *cookieOutput {
	//nolint:gosec // it cannot be Secure on plain HTTP, which is the default on loopback
	return &cookieOutput{Cookie: http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: secure, SameSite: http.SameSiteStrictMode,
	}}
}

func (a *API) addSession() {
	handle(a, operation{
		id: "signIn", route: "POST /v1/session", tag: "Session", summary: "Sign in",
		description: "Trades the token for an HttpOnly cookie that lasts 90 days, so that a browser need not keep the token.",
		errors:      []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusServiceUnavailable},
	}, func(ctx context.Context, in *signInInput) (*cookieOutput, error) {
		if err := a.guard.checkToken(ctx, in.Body.Token); err != nil {
			return nil, err
		}
		cookie, err := a.guard.openSession(ctx)
		return sessionCookie(cookie, int(sessionLifetime.Seconds()), strings.HasPrefix(in.Origin, "https:")), err
	})

	handle(a, operation{
		id: "signOut", route: "DELETE /v1/session", tag: "Session", summary: "Sign out",
		description: "Ends the browser's session and its event streams.",
	}, func(ctx context.Context, in *signOutInput) (*cookieOutput, error) {
		return sessionCookie("", -1, false), a.guard.sessions.Delete(ctx, a.guard.sessionName(in.Cookie))
	})
}
