//go:build temporal

package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"google.golang.org/protobuf/proto"
)

// The workflows and Temporal are real. The activities only add up the shards' numbers, since
// 10,000 searches would take hours and leave the same history.
func TestTheLargestCampaignsStayFarUnderTemporalsLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	const queue = "scale"
	coordinator := worker.New(temporalClient, queue, worker.Options{})
	coordinator.RegisterWorkflow(RunCampaign)
	coordinator.RegisterWorkflow(RunPart)
	coordinator.RegisterActivityWithOptions(func(_ context.Context, _ Part, names []string, _ string) (string, error) {
		sum := 0
		for _, name := range names {
			sum += must(strconv.Atoi(name))
		}
		return strconv.Itoa(sum), nil
	}, activity.RegisterOptions{Name: "MergeParts"})
	coordinator.RegisterActivityWithOptions(func(context.Context, string, []string) error { return nil },
		activity.RegisterOptions{Name: "DeleteParts"})
	shards := worker.New(temporalClient, shardQueue(queue), worker.Options{DisableWorkflowWorker: true})
	shards.RegisterActivityWithOptions(func(_ context.Context, shard Part) (Outcome, error) {
		return Outcome{Run: strconv.Itoa(shard.First)}, nil
	}, activity.RegisterOptions{Name: "RunShard"})
	for _, w := range []worker.Worker{coordinator, shards} {
		check(w.Start())
		defer w.Stop()
	}

	largest := fmt.Sprintf(`{"subject": {"tableAm": %q}}`, strings.Repeat("x", maxRequestBytes-30))
	entries := must(parsePlan(planOf(search("most shards", maxShards, `"scenarios": 1000000`),
		fmt.Sprintf(`{"name": "largest spec", "shards": %d, "spec": %s}`, fanOut*fanOut, largest))))
	start := time.Now()
	campaign := must(temporalClient.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: queue},
		RunCampaign, Campaign{time.Hour, entries}))
	var outcomes map[string]Outcome
	check(campaign.Get(t.Context(), &outcomes))
	elapsed := time.Since(start)
	for _, entry := range entries {
		if want := strconv.Itoa(entry.Shards * (entry.Shards + 1) / 2); outcomes[entry.Name].Run != want {
			t.Errorf("%s: the shards add up to %v, want %s", entry.Name, outcomes[entry.Name], want)
		}
	}

	events, size, all := 0, 0, histories(campaign.GetID())
	for _, history := range all {
		events, size = max(events, len(history.Events)), max(size, proto.Size(history))
	}
	t.Logf("%d workflows in %v; at most %d events and %d bytes in a history", len(all), elapsed, events, size)
	// Temporal warns at 10,240 events or 10 MB, and ends a workflow at five times that.
	if events > 1000 || size > 2<<20 {
		t.Error("a history is too long")
	}
}

// BenchmarkShard runs b.N shards one after another on one machine. Overhead is the time from the
// starter's launch to its exit that is not spent searching: "run" is the share inside the service's
// runs, which an unsplit run pays once, and "campaign" the rest.
func BenchmarkShard(b *testing.B) {
	for _, seconds := range []int{2, 60} {
		b.Run(fmt.Sprint(seconds, "s"), func(b *testing.B) {
			p := newPool(b, 1)
			p.result(p.start("1h", search("warm-up", 1, `"scenarios": 30`)), exitPass)
			b.ResetTimer()
			starter := p.start("24h", search("timed", b.N, fmt.Sprint(`"durationSeconds": `, seconds)))
			_ = starter.Wait()
			elapsed := b.Elapsed().Seconds()
			runs := p.machines[0].runs()
			if len(runs) != b.N+1 {
				b.Fatalf("%d runs for %d shards", len(runs)-1, b.N)
			}
			var running, searching float64
			for _, run := range runs[:b.N] {
				running += run.EndTime.AsTime().Sub(run.StartTime.AsTime()).Seconds()
				searching += run.Stats.SearchSeconds
			}
			b.ReportMetric((elapsed-running)/float64(b.N), "campaign-s/shard")
			b.ReportMetric((running-searching)/float64(b.N), "run-s/shard")
			b.ReportMetric(100*(elapsed-searching)/searching, "overhead-%")
		})
	}
}
