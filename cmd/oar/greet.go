package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/jobs"
)

// greet says where the relay is. Only a terminal gets the token, as anything else may be a log.
func greet(out io.Writer, c *config.Config, addr net.Addr, tokenGiven bool) {
	local := addressOf(addr.String(), c.PublicURL)
	if local.Everywhere {
		host, _, _ := net.SplitHostPort(c.Addr) // the listener calls them all [::]
		_, port, _ := net.SplitHostPort(addr.String())
		fmt.Fprintf(out, "OAR is listening on http://%s\n%s\n", net.JoinHostPort(cmp.Or(host, "0.0.0.0"), port), listensEverywhere)
	} else {
		fmt.Fprintf(out, "OAR is listening on %s\n", local.URL)
	}
	address := cmp.Or(local.PublicURL, local.URL)
	switch {
	case isTerminal(out):
		fmt.Fprintf(out, "\nSign in: %s\n", signInLink(address, c.Token))
	case tokenGiven:
		fmt.Fprintf(out, "Sign in at %s with the token in OAR_TOKEN.\n", address)
	default:
		fmt.Fprintf(out, "Sign in at %s with the token in %s.\n", address, c.TokenPath())
	}
}

// signInLink carries the token in the fragment, which a browser sends to no server.
func signInLink(address, token string) string { return address + "/#token=" + url.QueryEscape(token) }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func listProviders(ctx context.Context, out io.Writer, pool string, worker *jobs.Worker) {
	reports := worker.Providers(ctx, false)
	if ctx.Err() != nil {
		return
	}
	fmt.Fprintf(out, "\nProviders in pool %s:\n", pool)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, provider := range providers.All {
		if report := reports[provider.ID]; report.Ready {
			fmt.Fprintf(table, "  %s\tready\t%s\n", provider.ID, report.Version)
		} else {
			fmt.Fprintf(table, "  %s\t-\t%s\n", provider.ID, report.Lacks)
		}
	}
	_ = table.Flush() // a greeting that cannot be printed stops nothing
}
