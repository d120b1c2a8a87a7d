package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/openapi"
)

func exportCommand(environ map[string]string) *cobra.Command {
	return &cobra.Command{
		Use: "export [FILE]", Short: "Back up the settings and every conversation", Args: cobra.MaximumNArgs(1),
		Long: "Export writes the running relay's settings and conversations as JSON Lines, to FILE or to standard output.\n" +
			"FILE is replaced only by a whole export. Workspaces, agents' session files and the token are not in it.",
		Example: "  oar export backup.jsonl\n  oar export | gzip > backup.jsonl.gz",
		RunE: func(cmd *cobra.Command, args []string) error {
			path := fileArgument(args)
			if path == "" && isTerminal(cmd.OutOrStdout()) {
				return exit(exitUsage, "name the file to write, as in: oar export backup.jsonl")
			}
			relay, err := connect(environ)
			if err != nil {
				return err
			}
			// A signal must not leave the half-written file behind.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			progress := startTransferProgress(cmd.ErrOrStderr(), "Exporting")
			export := func(w io.Writer) error { return download(ctx, relay, io.MultiWriter(w, progress)) }
			if path == "" || path == "-" {
				err = export(cmd.OutOrStdout())
			} else {
				err = replaceFile(path, export)
			}
			if progress.stop(); err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "Exported %s.\n", progress)
			} else if ctx.Err() != nil {
				return exit(exitInterrupted, "the export was interrupted")
			}
			return err
		},
	}
}

func fileArgument(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// download copies an export, and fails unless its last line is the end marker.
func download(ctx context.Context, relay *openapi.Relay, w io.Writer) error {
	response, err := relay.Raw.ExportData(ctx)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines, out := bufio.NewReaderSize(response.Body, 64<<10), bufio.NewWriterSize(w, 64<<10)
	for atStart := true; ; {
		part, err := lines.ReadSlice('\n')
		var last struct {
			End   *struct{}
			Error string
		}
		if atStart && (bytes.HasPrefix(part, []byte(`{"end":`)) || bytes.HasPrefix(part, []byte(`{"error":`))) {
			_ = json.Unmarshal(part, &last) // a line that is cut short is neither
		}
		switch {
		case last.Error != "":
			return fmt.Errorf("the export broke off: %s", last.Error)
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return fmt.Errorf("the export broke off before its end marker: %w", err)
		}
		if _, err := out.Write(part); err != nil || last.End != nil {
			return cmp.Or(err, out.Flush())
		}
		atStart = err == nil
	}
}

// replaceFile puts a private file in place once it is whole and on disk.
func replaceFile(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name one, or leave the name out to write to standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func importCommand(environ map[string]string) *cobra.Command {
	var (
		pool   string
		resume bool
		out    *output
	)
	cmd := &cobra.Command{
		Use: "import [FILE]", Short: "Restore what oar export wrote", Args: cobra.MaximumNArgs(1),
		Long: "Import reads an export from FILE or standard input into the running relay. Each conversation appears whole or\n" +
			"not at all, and one that exists is left alone, so it is safe to repeat. One with unfinished messages arrives paused.",
		Example: "  oar import backup.jsonl\n  gunzip < backup.jsonl.gz | oar import",
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := openExport(fileArgument(args), cmd.InOrStdin())
			if err != nil {
				return err
			}
			defer file.Close()
			relay, err := connect(environ)
			if err != nil {
				return err
			}
			params := &openapi.ImportDataParams{Resume: &resume}
			if pool != "" {
				params.Pool = new(strings.ToLower(pool))
			}
			progress := startTransferProgress(cmd.ErrOrStderr(), "Importing")
			report, err := upload(cmd.Context(), relay, params, io.TeeReader(file, progress))
			progress.stop()
			if err != nil {
				return withAllDamage(err)
			}
			return out.result(report, "%s", describeImport(report))
		},
	}
	cmd.Flags().StringVar(&pool, "pool", "", "put every conversation into this pool, in place of its own")
	cmd.Flags().BoolVar(&resume, "resume", false, "run unfinished messages at once; only if the old relay has not run them and never will")
	out = newOutput(cmd)
	return cmd
}

func openExport(path string, stdin io.Reader) (io.ReadCloser, error) {
	switch info, err := os.Stat(path); {
	case path == "" && isTerminal(stdin):
		return nil, exit(exitUsage, "name the file to read, as in: oar import backup.jsonl")
	case path == "" || path == "-":
		return io.NopCloser(stdin), nil
	case err == nil && info.IsDir():
		return nil, fmt.Errorf("%s is a folder: name a file that oar export wrote", path)
	}
	return os.Open(path)
}

func upload(ctx context.Context, relay *openapi.Relay, params *openapi.ImportDataParams, file io.Reader) (*openapi.ImportReport, error) {
	response, err := relay.Raw.ImportDataWithBody(ctx, params, "application/jsonl", file)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	report := &openapi.ImportReport{}
	if err := json.NewDecoder(response.Body).Decode(report); err != nil {
		return nil, fmt.Errorf("cannot read the import's report, and it is safe to import again: %w", err)
	}
	return report, nil
}

// withAllDamage adds the damaged lines after the first, which a problem's detail names.
func withAllDamage(err error) error {
	problem, ok := errors.AsType[*openapi.Problem](err)
	if !ok || len(problem.Errors) < 2 {
		return err
	}
	var more strings.Builder
	for _, flaw := range problem.Errors[1:] {
		fmt.Fprintf(&more, "\nAlso at %s: %s.", flaw.Location, flaw.Message)
	}
	return fmt.Errorf("%w%s", err, &more)
}

func describeImport(report *openapi.ImportReport) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Imported %s with %s.", counted(report.Conversations, "conversation"), counted(report.Messages, "message"))
	list := func(format string, items []string) {
		const shown = 20
		if more := len(items) - shown; more > 0 {
			items = append(items[:shown:shown], fmt.Sprintf("and %d more (--json lists all)", more))
		}
		if len(items) > 0 {
			fmt.Fprintf(&text, "\n"+format, strings.Join(items, ", "))
		}
	}
	list("Left alone, as the relay has them already: %s.", report.Existing)
	list("Restored settings: %s.", report.Settings)
	if slices.Contains(report.Settings, "paused") {
		text.WriteString("\n  The relay is now paused, as the exported one was. `oar queue resume` lifts that.")
	}
	list("Paused, with unfinished messages that may have run since the export: %s.\n  Cancel what is done, then run `oar queue resume CONVERSATION`.", report.Paused)
	list("No worker runs in pool %s, where these conversations' turns will wait.\n  Start one with OAR_POOL set to that name.", report.UnservedPools)
	return text.String()
}
