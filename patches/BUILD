load("@rules_cc//cc:defs.bzl", "cc_library")

genrule(
    name = "embed",
    srcs = glob([
        "**/*.json",
        "**/*.patch",
        "**/*.sql",
        "**/*.tsv",
    ]),
    outs = ["embedded.cc"],
    cmd = "$(location //bazel:embed) $(SRCS) >$@",
    tools = ["//bazel:embed"],
)

cc_library(
    name = "embedded",
    srcs = ["embedded.cc"],
    hdrs = ["embedded.h"],
    visibility = ["//visibility:public"],
)
