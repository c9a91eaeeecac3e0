load("//bazel:proto.bzl", "proto_cc_library")

package(default_visibility = ["//visibility:public"])

proto_cc_library(
    name = "target",
    src = "pgresidue/v1/target.proto",
)

proto_cc_library(
    name = "scenario",
    src = "pgresidue/v1/scenario.proto",
)

proto_cc_library(
    name = "finding",
    src = "pgresidue/v1/finding.proto",
    imports = [
        ":scenario",
        ":target",
    ],
)

proto_cc_library(
    name = "evidence",
    src = "pgresidue/v1/evidence.proto",
)

proto_cc_library(
    name = "bench",
    src = "pgresidue/v1/bench.proto",
    copts = ["-O0"],
    imports = [":target"],
)

proto_cc_library(
    name = "job",
    src = "pgresidue/v1/job.proto",
    imports = [
        ":bench",
        ":evidence",
        ":faults",
        ":finding",
        ":patch",
        ":target",
    ],
)

proto_cc_library(
    name = "run",
    src = "pgresidue/v1/run.proto",
    copts = ["-O0"],
    imports = [":job"],
)

proto_cc_library(
    name = "faults",
    src = "pgresidue/v1/faults.proto",
    copts = ["-O0"],
)

proto_cc_library(
    name = "patch",
    src = "pgresidue/v1/patch.proto",
    copts = ["-O0"],
)

proto_cc_library(
    name = "service",
    src = "pgresidue/v1/service.proto",
    copts = ["-O0"],
    grpc = True,
    imports = [":run"],
)

proto_cc_library(
    name = "host",
    src = "pgresidue/v1/host.proto",
    copts = ["-O0"],
    imports = [":service"],
)

proto_cc_library(
    name = "searcher",
    src = "pgresidue/v1/searcher.proto",
    imports = [":job"],
)

proto_cc_library(
    name = "gcov",
    src = "pgresidue/v1/gcov.proto",
    copts = ["-O0"],
)

# Linked only so that reflection can describe gRPC's built-in health service.
proto_cc_library(
    name = "health",
    src = "grpc/health/v1/health.proto",
    alwayslink = True,
)
