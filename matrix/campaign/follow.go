package main

// What the activities share: following a run, and reporting a failure.

import (
	"context"
	"errors"
	"log/slog"
	"time"

	pgresidue "github.com/pgresidue/pgresidue/clients/go"
	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const heartbeatPeriod = 2 * time.Second

var errWorkerStopped = errors.New("the worker stopped or lost the activity, or its service is not serving")

// keepAlive heartbeats until stop is called. Its context also ends when the worker stops, with
// the cause errWorkerStopped.
func keepAlive(ctx context.Context) (alive context.Context, stop func()) {
	alive, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		workerStopped := activity.GetWorkerStopChannel(ctx)
		for beat := time.Tick(heartbeatPeriod); ; {
			select {
			case <-beat:
				activity.RecordHeartbeat(context.WithoutCancel(ctx)) // A cancelled run takes time to end.
			case <-workerStopped:
				workerStopped = nil
				cancel(errWorkerStopped)
			case <-done:
				return
			}
		}
	}()
	return alive, func() {
		close(done)
		cancel(nil)
	}
}

// follow waits for a run. If the campaign cancels the activity, it cancels the run and returns what
// that had found. After any other end of ctx, such as a timeout, the run is left for a retry.
func follow(ctx context.Context, service *pgresidue.Client, name string) (*pb.Run, error) {
	run, err := service.Wait(ctx, name)
	if err == nil || ctx.Err() == nil {
		return run, err
	}
	if !temporal.IsCanceledError(context.Cause(ctx)) {
		return nil, errWorkerStopped
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer stop()
	if _, err := service.Cancel(ctx, name); err != nil {
		return nil, err
	}
	return service.Wait(ctx, name)
}

// isRefusal says whether the service would answer the same again.
func isRefusal(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.FailedPrecondition, codes.NotFound, codes.PermissionDenied,
		codes.Unauthenticated, codes.Unimplemented:
		return true
	}
	return false
}

// forHistory logs a failure, and returns it without the service's words, which may quote a patch
// or a log. Temporal retries it unless it is a refusal.
func forHistory(action string, err error) error {
	if err == nil || err == errWorkerStopped {
		return err
	}
	slog.Error(action+" failed", "error", err)
	code := status.Code(err).String()
	return temporal.NewApplicationErrorWithOptions(action+" failed; the worker's log has the cause", code,
		temporal.ApplicationErrorOptions{NonRetryable: isRefusal(err)})
}
