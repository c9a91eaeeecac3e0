//go:build temporal

package main

// A real Temporal server, real services and real workers, all on loopback. See ci/campaign-test.

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	pgresidue "github.com/pgresidue/pgresidue/clients/go"
	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"github.com/pgresidue/pgresidue/clients/go/servicetest"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
)

var (
	install         = os.Getenv("PGRESIDUE_TOOLCHAIN")
	temporalAddress string
	temporalClient  client.Client
)

func TestMain(m *testing.M) {
	if os.Getenv("PGRESIDUE_TEST_IS_CAMPAIGN") != "" {
		main()
	}
	probe := must(net.Listen("tcp", "127.0.0.1:0"))
	temporalAddress = probe.Addr().String()
	check(probe.Close())
	_, port, _ := net.SplitHostPort(temporalAddress)
	server := exec.Command("temporal", "server", "start-dev", "--headless", "--ip=127.0.0.1", "--port="+port,
		"--log-level=error", "--dynamic-config-value=frontend.enableServerVersionCheck=false")
	server.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
	server.Stderr = os.Stderr
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // A panic skips the defer.
	check(server.Start())
	defer end(server, syscall.SIGKILL)
	eventually("Temporal", func() bool {
		var err error
		if temporalClient, err = client.Dial(client.Options{HostPort: temporalAddress, Logger: quietLogger()}); err == nil {
			_, err = temporalClient.DescribeTaskQueue(context.Background(), "any", enums.TASK_QUEUE_TYPE_WORKFLOW)
		}
		return err == nil
	})
	m.Run()
}

func end(process *exec.Cmd, signal os.Signal) {
	_ = process.Process.Signal(signal)
	_ = process.Wait()
}

func eventually(what string, holds func() bool) {
	for start := time.Now(); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > 3*time.Minute {
			panic("gave up waiting for " + what)
		}
	}
}

func collect[T any](items iter.Seq2[T, error]) (all []T) {
	for item, err := range items {
		all = append(all, must(item, err))
	}
	return all
}

type host struct {
	*servicetest.Service
	*pgresidue.Client
	worker *exec.Cmd
}

func (h *host) runs() []*pb.Run { return collect(h.Runs(context.Background(), nil)) }

func (h *host) isSearching() bool {
	runs := h.runs()
	return len(runs) > 0 && runs[0].GetProgress().GetScenarios() > 0
}

// A pool is a store and machines, on a queue of their own.
type pool struct {
	t        testing.TB
	queue    string
	store    *host
	machines []*host
}

func newPool(t testing.TB, machines int, serveOptions ...string) *pool {
	p := &pool{t: t, queue: fmt.Sprint("queue-", time.Now().UnixNano()), store: &host{}}
	p.store.Service, p.store.Client = servicetest.New(t)
	for range machines {
		h := &host{}
		h.Service, h.Client = servicetest.New(t, serveOptions...)
		p.startWorker(h)
		p.machines = append(p.machines, h)
	}
	return p
}

func (p *pool) startWorker(h *host) {
	h.worker = p.command("worker", "--server="+h.Config.Address)
	h.worker.Env = append(h.worker.Env, "PGRESIDUE_WORKER_TOKEN="+h.Config.Token, "PGRESIDUE_WORKER_TLS_CA="+h.Config.TLSCA)
	p.launch(h.worker)
}

func (p *pool) command(name string, arguments ...string) *exec.Cmd {
	store := p.store.Config
	command := exec.Command(os.Args[0], append([]string{name, "--temporal=" + temporalAddress,
		"--store=" + store.Address, "--queue=" + p.queue}, arguments...)...)
	command.Env = append(os.Environ(), "PGRESIDUE_TEST_IS_CAMPAIGN=1", "PGRESIDUE_TOKEN="+store.Token, "PGRESIDUE_TLS_CA="+store.TLSCA)
	command.Stdout, command.Stderr = &bytes.Buffer{}, p.t.Output()
	return command
}

func (p *pool) launch(command *exec.Cmd) *exec.Cmd {
	check(command.Start())
	p.t.Cleanup(func() { end(command, syscall.SIGKILL) })
	return command
}

func (p *pool) start(timeout string, entries ...string) *exec.Cmd {
	plan := filepath.Join(p.t.TempDir(), "plan.json")
	check(os.WriteFile(plan, planOf(entries...), 0o600))
	return p.launch(p.command("start", "--timeout="+timeout, plan))
}

// result waits for a starter, and returns its runs by entry.
func (p *pool) result(starter *exec.Cmd, wantExit int) map[string]*pb.Run {
	p.t.Helper()
	if _ = starter.Wait(); starter.ProcessState.ExitCode() != wantExit {
		p.t.Fatalf("%v, want %d", starter.ProcessState, wantExit)
	}
	var names map[string]string
	check(json.Unmarshal(starter.Stdout.(*bytes.Buffer).Bytes(), &names))
	runs := map[string]*pb.Run{}
	for entry, name := range names {
		runs[entry] = must(p.store.Get(context.Background(), name))
	}
	return runs
}

// search is a plan's entry for the PostgreSQL that is already built.
func search(name string, shards int, options string) string {
	return fmt.Sprintf(`{"name": %q, "shards": %d, "labels": {"night": "1"}, "spec": {
		"subject": {"target": {"install": %q}}, "verification": {"seed": 7, "jobs": 1, %s}}}`, name, shards, install, options)
}

// histories returns the history of a workflow and of each below it.
func histories(id string) []*history.History {
	all := []*history.History{{}}
	events := temporalClient.GetWorkflowHistory(context.Background(), id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event := must(events.Next())
		all[0].Events = append(all[0].Events, event)
		if child := event.GetChildWorkflowExecutionStartedEventAttributes(); child != nil {
			all = append(all, histories(child.WorkflowExecution.WorkflowId)...)
		}
	}
	return all
}
