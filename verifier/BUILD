load("@rules_cc//cc:defs.bzl", "cc_library")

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
