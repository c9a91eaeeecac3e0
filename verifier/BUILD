load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

package(default_visibility = ["//:engine_users"])

cc_library(
    name = "reporter",
    hdrs = ["reporter.h"],
)

cc_library(
    name = "job_api",
    hdrs = ["job.h"],
    deps = [
        ":reporter",
        "//base",
        "//proto:job",
    ],
)

cc_library(
    name = "job",
    srcs = [
        "job.cc",
        "validate.cc",
    ],
    deps = [
        ":job_api",
        "//verifier/bench",
        "//verifier/check",
        "//verifier/execute",
        "//verifier/postgres",
        "//verifier/script",
        "//verifier/search",
        "//verifier/steps",
        "//verifier/verdict",
    ],
)

cc_test(
    name = "job_test",
    srcs = ["job_test.cc"],
    deps = [
        ":job",
        "//verifier/postgres:testing",
        "@conda//:gtest_main",
    ],
)

cc_binary(
    name = "benchmark",
    testonly = True,
    srcs = ["benchmark.cc"],
    deps = [
        ":job",
        "//verifier/execute",
        "//verifier/postgres:testing",
        "//verifier/probe",
        "//verifier/shrink",
    ],
)
