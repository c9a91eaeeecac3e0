package main

// The activity that runs a shard on the service beside the worker.

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	pgresidue "github.com/pgresidue/pgresidue/clients/go"
	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"go.temporal.io/sdk/activity"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// A machine is safe for concurrent use.
type machine struct {
	service *pgresidue.Client
	store   *store
	queue   string

	submitting sync.Mutex   // Held from a run's creation until it is in followed.
	followed   sync.Map     // The names of the runs that an activity waits for.
	breakdowns atomic.Int32 // Runs in a row that the machine has spoilt.
}

// RunShard runs one shard and copies its result to the store.
func (m *machine) RunShard(ctx context.Context, shard Part) (Outcome, error) {
	ctx, stop := keepAlive(ctx)
	defer stop()
	request, err := shard.request()
	if err != nil {
		return Outcome{}, err
	}
	request.Labels = map[string]string{campaignLabel: shard.Campaign, entryLabel: shard.Entry.Name, queueLabel: m.queue}
	if shard.Entry.Shards > 1 {
		request.Spec.GetVerification().Shard = &pb.Shard{Index: int32(shard.First), Count: int32(shard.Entry.Shards)}
	}

	run, err := m.submit(ctx, shard, request)
	if isRefusal(err) {
		return m.store.keepRefusal(ctx, shard, status.Convert(err).Message())
	} else if err != nil {
		m.rest(ctx)
		return Outcome{}, forHistory("creating the run", err)
	}
	defer m.followed.Delete(run.Name)
	slog.Info("shard started", "shard", shard.id(), "run", run.Name)
	if run, err = follow(ctx, m.service, run.Name); err != nil {
		return Outcome{}, forHistory("watching the run", err)
	}
	slog.Info("shard ended", "shard", shard.id(), "run", run.Name, "verdict", run.Verdict, "reason", run.Reason)

	switch {
	case run.State == pb.Run_STATE_REFUSED:
		return m.store.keepRefusal(ctx, shard, run.Reason)
	case !brokeDown(run):
		m.breakdowns.Store(0)
	case activity.GetInfo(ctx).Attempt < shardAttempts: // The last is kept, for its reason.
		m.rest(ctx)
		return Outcome{}, fmt.Errorf("the machine failed during its %s", run.Name)
	}
	name, err := m.store.keep(ctx, shard, run)
	stopsOthers := run.Verdict == pb.Verdict_VERDICT_FAIL && request.Spec.GetVerification().GetFailFast()
	return Outcome{Run: name, Stop: stopsOthers}, err
}

func (p Part) request() (*pb.Run, error) {
	request := &pb.Run{}
	return request, proto.Unmarshal(p.Entry.Request, request)
}

// submit returns the run that an earlier attempt started here, unless that was cancelled or broke
// down, and otherwise a new one.
func (m *machine) submit(ctx context.Context, shard Part, request *pb.Run) (run *pb.Run, err error) {
	m.submitting.Lock()
	defer m.submitting.Unlock()
	for generation := range activity.GetInfo(ctx).Attempt {
		// A cancellation must not lose the name of a run that the service has accepted.
		call, stop := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
		run, err = m.service.Submit(call, request, fmt.Sprintf("%s/%d", shard.id(), generation))
		stop()
		if err != nil {
			return nil, err
		}
		if !run.Cancelled && !brokeDown(run) {
			break
		}
	}
	m.followed.Store(run.Name, true)
	m.cancelOrphans(ctx)
	return run, nil
}

// cancelOrphans frees the service from shards that were started before this worker or its service
// last stopped, and that Temporal has since given to others.
func (m *machine) cancelOrphans(ctx context.Context) {
	filter := &pb.RunFilter{Labels: map[string]string{queueLabel: m.queue}}
	recent, _ := m.service.Stub.ListRuns(ctx, &pb.ListRunsRequest{Filter: filter})
	for _, run := range recent.GetRuns() {
		if _, isFollowed := m.followed.Load(run.Name); !isFollowed && run.EndTime == nil {
			_, err := m.service.Cancel(ctx, run.Name)
			slog.Info("orphan cancelled", "run", run.Name, "error", err)
		}
	}
}

// rest holds the activity's slot for longer after each failure in a row. A broken machine is
// otherwise the quickest to ask for work, and would use up every shard's attempts.
func (m *machine) rest(ctx context.Context) {
	select {
	case <-time.After(time.Second << min(2*m.breakdowns.Add(1), 8)):
	case <-ctx.Done():
	}
}

// brokeDown says whether a run ended as it did because of the machine, so that another attempt
// could end differently.
func brokeDown(run *pb.Run) bool {
	if run.Verdict != pb.Verdict_VERDICT_INCONCLUSIVE || run.Cancelled {
		return false
	}
	if run.Target == nil {
		return true // The job gave no result at all.
	}
	evidence := run.GetEvidence()
	return evidence.GetShortfall() != "" && evidence.GetShortfallCause() != pb.Evidence_CAUSE_UNSUPPORTED
}
