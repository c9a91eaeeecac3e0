load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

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
        "//verifier/verdict",
        "@conda//:sqlite3",
    ],
)

cc_library(
    name = "usage",
    srcs = ["usage.cc"],
    hdrs = ["usage.h"],
    copts = ["-O0"],
    deps = ["//base"],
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
        "isolation.cc",
        "listeners.cc",
        "log.cc",
        "merge.cc",
        "rpc_server.cc",
        "scheduler.cc",
        "service.cc",
        "service_host.cc",
        "service_merge.cc",
        "worker.cc",
        "worker_process.cc",
    ],
    hdrs = [
        "admission.h",
        "comparison.h",
        "execution.h",
        "frames.h",
        "host.h",
        "isolation.h",
        "listeners.h",
        "log.h",
        "merge.h",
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
        ":usage",
        "//base",
        "//bazel:tsan_support",
        "//patches:embedded",
        "//proto:health",
        "//proto:host",
        "//proto:service_grpc",
        "//verifier:job",
        "//verifier/postgres",
        "//verifier/verdict",
        "@conda//:grpc++_reflection",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    copts = ["-O0"],
    data = ["//clients/cli:pgresidue"],
    visibility = ["//visibility:public"],
    deps = [
        ":usage",
        "//base",
        "//clients/cli:client",
        "//proto:service",
    ],
)

cc_test(
    name = "server_test",
    size = "large",
    srcs = glob(["*_test.cc"]),
    copts = ["-O0"],
    data = glob(["testdata/*"]),
    deps = [
        ":server",
        ":store",
        ":testing",
        "@conda//:gtest_main",
    ],
)

cc_binary(
    name = "benchmark",
    testonly = True,
    srcs = ["benchmark.cc"],
    copts = ["-O0"],
    tags = ["manual"],
    deps = [
        ":server",
        ":store",
        ":testing",
    ],
)
