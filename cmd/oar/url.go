package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skip2/go-qrcode"
	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/openapi"
)

func urlCommand(environ map[string]string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "url", Short: "Print the link that signs a browser in, with a QR code", Args: cobra.NoArgs,
		Long: `Prints the link that signs a browser in, and at a terminal a QR code of it for a phone.
The link holds the token: whoever has it can run agents on the relay.`,
	}
	out := newOutput(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		t, err := findRelay(environ)
		if err != nil {
			return err
		}
		relay, err := openapi.New(cmp.Or(t.PublicURL, t.URL), t.token)
		if err != nil {
			return fmt.Errorf("OAR_URL: %w", err)
		}
		link := signInLink(relay.URL(), t.token)
		if isTerminal(out.stdout) && !out.json {
			code, err := qrcode.New(link, qrcode.Low)
			if err != nil {
				return fmt.Errorf("cannot make a QR code: %w", err)
			}
			for line := range strings.Lines(code.ToSmallString(false)) {
				// White on black, whatever the terminal's theme: not every camera reads a negative.
				fmt.Fprintf(out.stdout, "\x1b[97;40m%s\x1b[0m\n", strings.TrimSuffix(line, "\n"))
			}
		}
		err = out.result(map[string]string{"url": link}, "%s", link)
		if isLoopback(link) && t.Everywhere {
			out.aside("%s There, put this machine's name in the link. For a phone, put the relay behind HTTPS and set OAR_PUBLIC_URL.", listensEverywhere)
		} else if isLoopback(link) {
			out.aside("This address works on this machine only. For a phone, put the relay behind HTTPS and set OAR_PUBLIC_URL.")
		}
		return err
	}
	return cmd
}
