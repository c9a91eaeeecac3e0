// Command campaign spreads pgresidue's runs over machines, with Temporal. See docs/nightly.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	pgresidue "github.com/pgresidue/pgresidue/clients/go"
	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
)

const usage = `usage: campaign start  --temporal HOST:PORT --store ADDRESS [--queue NAME] [--timeout 12h] PLAN.json
       campaign wait   --temporal HOST:PORT --store ADDRESS [--queue NAME] ID
       campaign worker --temporal HOST:PORT --store ADDRESS [--queue NAME] --server ADDRESS`

// The same as pgresidue's.
const (
	exitPass = iota
	exitFail
	exitBadInput
	exitInconclusive
)

// badInput marks an error as the caller's.
type badInput struct{ error }

type arguments struct {
	command, operand               string
	temporal, store, server, queue string
	timeout                        time.Duration
}

// A session is what every command is connected to.
type session struct {
	temporal client.Client
	store    *store
	queue    string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	exit, err := run(ctx, os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		fmt.Println(usage)
	} else if err != nil {
		say("%v", err)
		if exit = exitInconclusive; errors.As(err, &badInput{}) || isRefusal(err) {
			exit = exitBadInput
		}
	}
	os.Exit(exit)
}

func say(format string, values ...any) { fmt.Fprintf(os.Stderr, "campaign: "+format+"\n", values...) }

func run(ctx context.Context, words []string) (int, error) {
	given, err := parseArguments(words)
	if errors.Is(err, flag.ErrHelp) {
		return 0, err
	} else if err != nil {
		return 0, badInput{fmt.Errorf("%w\n%s", err, usage)}
	}
	campaign := Campaign{Timeout: given.timeout}
	if given.command == "start" {
		text, err := os.ReadFile(given.operand)
		if err != nil {
			return 0, badInput{err}
		}
		if campaign.Entries, err = parsePlan(text); err != nil {
			return 0, badInput{fmt.Errorf("%s: %w", given.operand, err)}
		}
	}
	s, err := connect(ctx, given)
	if err != nil {
		return 0, err
	}
	defer s.temporal.Close()
	coordinator, err := s.coordinate()
	if err != nil {
		return 0, fmt.Errorf("--temporal: %v", err)
	}
	defer coordinator.Stop()

	switch given.command {
	case "worker":
		service, err := pgresidue.New(pgresidue.Config{
			Address: given.server,
			Token:   os.Getenv("PGRESIDUE_WORKER_TOKEN"),
			TLSCA:   os.Getenv("PGRESIDUE_WORKER_TLS_CA"),
		})
		if err != nil {
			return 0, badInput{fmt.Errorf("--server: %w", err)}
		}
		return 0, (&machine{service: service, store: s.store, queue: s.queue}).work(ctx, s.temporal)
	case "start":
		if given.operand, err = s.start(context.WithoutCancel(ctx), campaign); err != nil {
			return 0, err
		}
		say("started %s", given.operand)
	}
	return s.wait(ctx, given.operand)
}

func parseArguments(words []string) (given arguments, err error) {
	if len(words) == 0 {
		return given, errors.New("a command is needed")
	}
	given.command, given.timeout = words[0], 12*time.Hour
	flags := flag.NewFlagSet(given.command, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&given.temporal, "temporal", "", "")
	flags.StringVar(&given.store, "store", "", "")
	flags.StringVar(&given.queue, "queue", "pgresidue", "")
	operands := 1
	switch given.command {
	case "start":
		flags.DurationVar(&given.timeout, "timeout", given.timeout, "")
	case "worker":
		flags.StringVar(&given.server, "server", "", "")
		operands = 0
	case "wait":
	case "--help", "-h", "help":
		return given, flag.ErrHelp
	default:
		return given, fmt.Errorf("there is no command %q", given.command)
	}
	switch err := flags.Parse(words[1:]); {
	case err != nil:
		return given, err
	case flags.NArg() != operands:
		return given, fmt.Errorf("%s takes %d argument(s) after its options", given.command, operands)
	case given.temporal == "" || given.store == "":
		return given, errors.New("--temporal and --store are needed")
	case given.command == "worker" && given.server == "":
		return given, errors.New("--server is needed")
	case given.timeout <= 0:
		return given, errors.New("--timeout must be above zero")
	case !labelKey.MatchString(given.queue):
		return given, errors.New("--queue must be 1 to 63 letters, digits and _-./")
	}
	given.operand = flags.Arg(0)
	return given, nil
}

// connect proves the store and its token now, rather than when the first shard has run.
func connect(ctx context.Context, given arguments) (*session, error) {
	config := pgresidue.ConfigFromEnv()
	config.Address, config.Patience = given.store, storePatience
	service, err := pgresidue.New(config)
	if err != nil {
		return nil, badInput{fmt.Errorf("--store: %w", err)}
	}
	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	info, err := service.Info(ctx)
	if err != nil {
		return nil, fmt.Errorf("--store: %w", err)
	}
	if info.Role != pb.Role_ROLE_ADMIN {
		return nil, badInput{errors.New("--store: PGRESIDUE_TOKEN needs the role admin")}
	}

	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, badInput{fmt.Errorf("Temporal's settings: %w", err)}
	}
	options.HostPort = given.temporal
	options.Logger = quietLogger()
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("--temporal: %v", err)
	}
	return &session{temporal, &store{service}, given.queue}, nil
}

func quietLogger() log.Logger {
	return log.NewStructuredLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
}
