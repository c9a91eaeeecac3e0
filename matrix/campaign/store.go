package main

// The activities on the service that keeps a campaign's results.

import (
	"context"
	"maps"
	"time"

	pgresidue "github.com/pgresidue/pgresidue/clients/go"
	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	campaignLabel = "campaign"       // The campaign's ID, on an entry's run and a machine's.
	entryLabel    = "campaign-entry" // The entry's name, on the same.
	partLabel     = "campaign-part"  // The campaign's ID, on the store's runs that await a merge.
	queueLabel    = "campaign-queue" // The worker's queue, on a machine's runs.
)

// How long a shard's result waits for the store to come back.
const storePatience = 10 * time.Minute

// A store is safe for concurrent use.
type store struct{ service *pgresidue.Client }

func (entry Entry) labels(campaign string) map[string]string {
	labels := map[string]string{campaignLabel: campaign, entryLabel: entry.Name}
	maps.Copy(labels, entry.Labels)
	return labels
}

// MergeParts stores the named runs as one. With none, it stores an inconclusive run that says why.
func (s *store) MergeParts(ctx context.Context, part Part, names []string, refusal string) (string, error) {
	request := &pb.MergeRunsRequest{RequestId: part.id() + "/merge", Names: names}
	request.Labels = map[string]string{partLabel: part.Campaign}
	if part.isWhole() {
		request.Labels = part.Entry.labels(part.Campaign)
	}
	for _, name := range names {
		if _, err := s.part(ctx, part.Campaign, name); err != nil {
			return "", forHistory("reading a shard", err)
		}
	}
	if len(names) == 0 {
		reason := "no shard finished: the campaign was cancelled or timed out first, or its machines failed"
		if refusal != "" {
			refused, err := s.part(ctx, part.Campaign, refusal)
			if err != nil {
				return "", forHistory("reading a refusal", err)
			}
			reason = refused.Reason
		}
		run, err := part.inconclusive(reason)
		if err != nil {
			return "", err
		}
		request.Runs = []*pb.Run{run}
	}
	merged, err := s.service.Merge(ctx, request)
	if isRefusal(err) {
		// These words are about runs, not their input, and the user needs them.
		return "", temporal.NewNonRetryableApplicationError("the store refused a merge: "+status.Convert(err).Message(), "", nil)
	}
	return merged.GetName(), forHistory("merging", err)
}

// DeleteParts deletes runs that have been merged.
func (s *store) DeleteParts(ctx context.Context, campaign string, names []string) error {
	for _, name := range names {
		_, err := s.part(ctx, campaign, name)
		if err == nil {
			err = s.service.Delete(ctx, name)
		}
		if err != nil && status.Code(err) != codes.NotFound {
			return forHistory("deleting a merged shard", err)
		}
	}
	return nil
}

// AwaitRun follows a run that the starter created on the store service itself.
func (s *store) AwaitRun(ctx context.Context, campaign, name string) error {
	ctx, stop := keepAlive(ctx)
	defer stop()
	_, err := s.labelled(context.WithoutCancel(ctx), name, campaignLabel, campaign)
	if err == nil {
		_, err = follow(ctx, s.service, name)
	}
	return forHistory("watching the run", err)
}

// keep copies a shard's run from its machine, even if the activity is cancelled.
func (s *store) keep(ctx context.Context, shard Part, run *pb.Run) (string, error) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), storePatience)
	defer stop()
	stored, err := s.service.Merge(ctx, &pb.MergeRunsRequest{
		RequestId: shard.id(), Runs: []*pb.Run{run}, Labels: map[string]string{partLabel: shard.Campaign},
	})
	return stored.GetName(), forHistory("storing the shard", err)
}

// keepRefusal puts the cause in the store, since it may quote a patch or a compiler.
func (s *store) keepRefusal(ctx context.Context, shard Part, cause string) (Outcome, error) {
	run, err := shard.inconclusive("refused: " + cause)
	if err != nil {
		return Outcome{}, err
	}
	name, err := s.keep(ctx, shard, run)
	return Outcome{Refusal: name, Stop: true}, err
}

func (p Part) inconclusive(reason string) (*pb.Run, error) {
	run, err := p.request()
	run.State, run.Verdict, run.Reason = pb.Run_STATE_FINISHED, pb.Verdict_VERDICT_INCONCLUSIVE, reason
	run.Seed = run.GetSpec().GetVerification().GetSeed()
	return run, err
}

func (s *store) part(ctx context.Context, campaign, name string) (*pb.Run, error) {
	return s.labelled(ctx, name, partLabel, campaign)
}

// labelled returns a run only if it is the campaign's. Every service has a "runs/7", so a worker
// with the wrong --store would otherwise merge, cancel or delete a stranger's.
func (s *store) labelled(ctx context.Context, name, label, campaign string) (*pb.Run, error) {
	run, err := s.service.Get(ctx, name)
	if status.Code(err) == codes.NotFound || err == nil && run.Labels[label] != campaign {
		return nil, status.Errorf(codes.NotFound,
			"the store has no %s of %s; the starter and all workers need the same --store", name, campaign)
	}
	return run, err
}
