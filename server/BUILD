load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "store",
    srcs = [
        "database.cc",
        "schema.cc",
        "store.cc",
        "store_locks.cc",
        "store_queries.cc",
    ],
    hdrs = [
        "database.h",
        "schema.h",
        "store.h",
        "store_format.h",
        "store_locks.h",
    ],
    copts = ["-O0"],
    deps = [
        "//base",
        "//proto:service",
        "@conda//:sqlite3",
    ],
)

# The time is spent in SQLite, gRPC and the workers, so optimizing this would only slow the build.
cc_library(
    name = "server",
    srcs = [
        "admission.cc",
        "comparison.cc",
        "execution.cc",
        "frames.cc",
        "host.cc",
        "listeners.cc",
        "log.cc",
        "rpc_server.cc",
        "scheduler.cc",
        "service.cc",
        "service_host.cc",
        "worker.cc",
        "worker_process.cc",
    ],
    hdrs = [
        "admission.h",
        "comparison.h",
        "execution.h",
        "frames.h",
        "host.h",
        "listeners.h",
        "log.h",
        "rpc_server.h",
        "scheduler.h",
        "service.h",
        "version.h",
        "worker.h",
        "worker_process.h",
    ],
    copts = ["-O0"],
    visibility = ["//clients/cli:__pkg__"],
    deps = [
        ":store",
        "//base",
        "//patches:embedded",
        "//proto:health",
        "//proto:host",
        "//proto:service_grpc",
        "//verifier:job_api",
        "//verifier/postgres",
        "@conda//:grpc++_reflection",
    ],
)
