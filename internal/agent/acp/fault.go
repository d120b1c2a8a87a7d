package acp

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/turn"
)

const (
	codeAuthRequired = -32000
	maxQuote         = 600
)

// The protocol has one code for every failure of a model's API, so the wording has to tell.
var (
	httpStatus = regexp.MustCompile(`(?i)(?:^|\(|\bHTTP |\bstatus(?: code)?:? )([45]\d\d)\b`)
	refusedKey = regexp.MustCompile(`(?i)\b(incorrect|invalid) (api[ _-]?)?key|api[ _-]?key (is )?(not valid|invalid)`)
	noCredit   = regexp.MustCompile(`(?i)insufficient[ _](quota|balance|credits)|(out of|available|any) credits|spending limit`)
	authWords  = regexp.MustCompile(`(?i)auth|log(ged)? ?in|sign(ed)? ?in|api key`)
	styling    = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
)

// needsLogin goes by the wording too, since JSON-RPC libraries use the same code for any failure.
func needsLogin(err error) bool {
	refusal, ok := errors.AsType[*sdk.RequestError](err)
	return ok && refusal.Code == codeAuthRequired && authWords.MatchString(refusal.Message)
}

// fault classes an agent's error. One that says nothing more gets the fallback code.
func (s *session) fault(refusal *sdk.RequestError, fallback turn.Code) *turn.Fault {
	d, said := s.dialect, wording(refusal)
	var status string
	if match := httpStatus.FindStringSubmatch(said); match != nil {
		status = match[1]
	}
	switch unauthorized := status == "401" || refusedKey.MatchString(said); {
	case needsLogin(refusal) || unauthorized && d.usesLogin:
		return s.signedOut()
	case unauthorized:
		return turn.Faultf(turn.CodeBadKey, "%s had its key refused. %s It said: %s", d.name, d.checkKey, s.quote(said))
	case status == "402" || noCredit.MatchString(said):
		return turn.Faultf(turn.CodeNoBalance, "%s has no credit left. It said: %s", d.name, s.quote(said))
	case status == "429":
		return turn.Faultf(turn.CodeAgentError, "%s is being rate limited. It said: %s", d.name, s.quote(said))
	case status == "400" || status == "403" || status == "404" || status == "413" || status == "422":
		return turn.Faultf(turn.CodeRejected, "%s had its request refused. It said: %s", d.name, s.quote(said))
	}
	return turn.Faultf(fallback, "%s reported an error: %s", d.name, s.quote(said))
}

func (s *session) signedOut() *turn.Fault {
	return turn.Faultf(turn.CodeNotSignedIn, "%s is not signed in. %s", s.dialect.name, s.dialect.signIn)
}

// wording is the most telling text in an error. Its message is often just "Internal error".
func wording(refusal *sdk.RequestError) string {
	var text string
	var data struct{ Message, Details, Error string }
	// The data has one of these forms, or neither.
	_ = json.Unmarshal(refusal.Data, &text)
	_ = json.Unmarshal(refusal.Data, &data)
	return cmp.Or(text, data.Message, data.Details, data.Error, refusal.Message)
}

func (s *session) quote(said string) string { return quote(said, s.secrets...) }

// quote makes one short line of what a program said, without the secrets.
func quote(said string, secrets ...string) string {
	said = styling.ReplaceAllString(said, "")
	for _, secret := range secrets {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "[hidden]")
		}
	}
	said = strings.Join(strings.Fields(said), " ")
	if len(said) > maxQuote {
		said = strings.ToValidUTF8(said[:maxQuote/2]+" … "+said[len(said)-maxQuote/2:], "")
	}
	return said
}
