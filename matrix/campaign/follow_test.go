package main

import (
	"context"
	"errors"
	"os"
	"testing"

	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"github.com/pgresidue/pgresidue/clients/go/servicetest"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
)

func TestOnlyTheCampaignsCancellationCancelsARun(t *testing.T) {
	_, service := servicetest.New(t)
	name := must(service.Submit(t.Context(), &pb.Run{Spec: &pb.RunSpec{
		Subject: &pb.Subject{Target: &pb.ServerSpec{Kind: &pb.ServerSpec_Install{Install: os.Getenv("PGRESIDUE_TOOLCHAIN")}}},
		Job:     &pb.RunSpec_Shell{Shell: &pb.Shell{}},
	}}, "")).Name
	followUntil := func(cause error) (*pb.Run, error) {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(cause)
		return follow(ctx, service, name)
	}
	for _, cause := range []error{context.DeadlineExceeded, worker.ErrWorkerShutdown, serviceerror.NewNotFound("timed out")} {
		if _, err := followUntil(cause); !errors.Is(err, errWorkerStopped) || must(service.Get(t.Context(), name)).Cancelled {
			t.Errorf("after %v, the run was not left for a retry: %v", cause, err)
		}
	}
	if !must(followUntil(temporal.NewCanceledError())).Cancelled {
		t.Error("the campaign's cancellation left the run going")
	}
}
