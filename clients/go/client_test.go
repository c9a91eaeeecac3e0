package pgresidue_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	pgresidue "github.com/pgresidue/pgresidue/clients/go"
	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"github.com/pgresidue/pgresidue/clients/go/servicetest"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
)

// ci/clients sets this to a PostgreSQL that is already built.
var install = os.Getenv("PGRESIDUE_TOOLCHAIN")

// TestMain gives the examples their service.
func TestMain(m *testing.M) {
	folder := must(os.MkdirTemp("", "pgresidue-"))
	defer os.RemoveAll(folder)
	check(os.WriteFile(filepath.Join(folder, "stock"), []byte("install = "+install+"\n"), 0o600))
	service := must(servicetest.StartIn(folder, "--named-target=stock=stock"))
	defer service.Stop(syscall.SIGTERM)
	check(os.Setenv("PGRESIDUE_SERVER", service.Config.Address))
	check(os.Setenv("PGRESIDUE_TOKEN", service.Config.Token))
	check(os.Setenv("PGRESIDUE_TLS_CA", service.Config.TLSCA))
	m.Run()
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func collect[T any](items iter.Seq2[T, error]) (all []T) {
	for item, err := range items {
		all = append(all, must(item, err))
	}
	return all
}

func request(format string) *pb.Run {
	run := &pb.Run{}
	check(prototext.Unmarshal(fmt.Appendf(nil, format, install), run))
	return run
}

func endless() *pb.Run {
	return request(`spec {subject {target {install: %q}} verification {duration_seconds: 3600 jobs: 1}}`)
}

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestAWatchResumesAfterARestart(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			ctx := t.Context()
			service, client := servicetest.New(t)
			name := must(client.Submit(ctx, endless(), "")).Name
			restarted := make(chan error, 1)
			var seen []*pb.RunEvent
			for event, err := range client.Events(ctx, name, 0) {
				if seen = append(seen, must(event, err)); len(seen) == 1 {
					service.Stop(signal)
					time.AfterFunc(700*time.Millisecond, func() { restarted <- service.Start() })
				}
				if strings.Contains(event.GetNotice(), "starts again") {
					must(client.Cancel(ctx, name))
				}
			}
			check(<-restarted)
			for _, after := range []int64{0, 2} {
				stored := collect(client.Events(ctx, name, after))
				if !slices.EqualFunc(seen[after:], stored, func(a, b *pb.RunEvent) bool { return proto.Equal(a, b) }) {
					t.Errorf("saw %v, but the store has %v", seen[after:], stored)
				}
			}
			if last := seen[len(seen)-1]; !last.GetEnded().GetCancelled() || last.Number != int64(len(seen)) {
				t.Errorf("the last of %d events is %v", len(seen), last)
			}
		})
	}
}

func TestAWatchGivesUpOnAServiceThatStaysAway(t *testing.T) {
	service, _ := servicetest.New(t)
	service.Config.Patience = 500 * time.Millisecond
	client := must(pgresidue.New(service.Config))
	defer client.Close()
	name := must(client.Submit(t.Context(), endless(), "")).Name
	service.Stop(syscall.SIGTERM)
	_, err := client.Wait(t.Context(), name)
	wantCode(t, err, codes.Unavailable)
}

func TestAFailureIsARunWithFindings(t *testing.T) {
	ctx := t.Context()
	_, client := servicetest.New(t)
	run := must(client.Run(ctx, request(`spec {
		subject {target {install: %[1]q} baseline {install: %[1]q} target_settings {name: "work_mem" value: "77MB"}}
		script_replay {workload {scripts {name: "show.sql" content: "SHOW work_mem;"}}}}`)))
	if run.Verdict != pb.Verdict_VERDICT_FAIL {
		t.Fatal(run)
	}
	if listed := collect(client.Findings(ctx, nil)); len(listed) != 1 || !proto.Equal(listed[0].Finding, run.Findings[0]) {
		t.Errorf("listed %v, want %v", listed, run.Findings)
	}
	copied := must(client.Merge(ctx, &pb.MergeRunsRequest{Runs: []*pb.Run{run}}))
	if compared := must(client.Compare(ctx, run.Name, copied.Name)); len(compared.RemainingFindings) != 1 {
		t.Error(compared)
	}
	check(client.Delete(ctx, run.Name))
	_, err := client.Wait(ctx, run.Name)
	wantCode(t, err, codes.NotFound)
}

func TestARefusedRunAndItsLog(t *testing.T) {
	_, client := servicetest.New(t)
	source := t.TempDir()
	check(os.Mkdir(filepath.Join(source, "src"), 0o755))
	check(os.WriteFile(filepath.Join(source, "configure"), []byte("\n"), 0o644))
	patch := &pb.File{Name: "wrong.patch", Content: []byte("--- a/configure\n+++ b/configure\n@@ -1 +1 @@\n-absent\n+new\n")}
	run := must(client.Run(t.Context(), &pb.Run{Spec: &pb.RunSpec{Subject: &pb.Subject{
		Target:  &pb.ServerSpec{Kind: &pb.ServerSpec_Source{Source: source}},
		Patches: []*pb.Patch{{Location: &pb.Patch_File{File: patch}}},
	}}}))
	var text strings.Builder
	check(client.Artifact(t.Context(), run.Name, "patch.log", &text))
	if run.State != pb.Run_STATE_REFUSED || !strings.Contains(text.String(), "-absent") {
		t.Error(run, text.String())
	}
	check(client.Report(t.Context(), run.Name, pb.ReportFormat_REPORT_FORMAT_MARKDOWN, &text))
	if !strings.Contains(text.String(), "REFUSED") {
		t.Error(text.String())
	}
	wantCode(t, client.Artifact(t.Context(), run.Name, "other.log", &text), codes.NotFound)
}

func TestListsCrossPagesAndARequestIDMakesOneRun(t *testing.T) {
	_, client := servicetest.New(t)
	for i := range 7 {
		must(client.Submit(t.Context(), endless(), fmt.Sprint(i%5)))
	}
	runs := client.Runs(t.Context(), &pb.ListRunsRequest{PageSize: 2})
	for range runs {
		break
	}
	var names []string
	for _, run := range collect(runs) {
		names = append(names, run.Name)
	}
	if got := strings.Join(names, " "); got != "runs/5 runs/4 runs/3 runs/2 runs/1" {
		t.Error(got)
	}
}

func TestAContextCancelsWhatRunStartedButNotWhatWaitWatched(t *testing.T) {
	_, client := servicetest.New(t)
	watched := must(client.Submit(t.Context(), endless(), "")).Name
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Second)
	defer stop()
	_, err := client.Run(ctx, endless())
	wantCode(t, err, codes.DeadlineExceeded)
	ctx, stop = context.WithCancel(t.Context())
	time.AfterFunc(100*time.Millisecond, stop)
	_, err = client.Wait(ctx, watched)
	wantCode(t, err, codes.Canceled)
	if runs := collect(client.Runs(t.Context(), nil)); !runs[0].Cancelled || runs[1].Cancelled {
		t.Error(runs)
	}
}

func TestCredentials(t *testing.T) {
	right := pgresidue.ConfigFromEnv()
	for config, want := range map[pgresidue.Config]codes.Code{
		right: codes.OK,
		{Address: right.Address, TLSCA: right.TLSCA}:                                 codes.Unauthenticated,
		{Address: "tls://" + right.Address, Token: right.Token, Patience: time.Hour}: codes.Unavailable,
	} {
		client := must(pgresidue.New(config))
		_, err := client.Info(t.Context())
		wantCode(t, err, want)
		check(client.Close())
	}
}
