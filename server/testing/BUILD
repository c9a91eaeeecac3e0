load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "testing",
    testonly = True,
    also_for = ["clients"],
    apart = ["benchmark.cc"],
    copts = ["-O0"],
    data = ["//clients/cli:pgresidue"],
    deps = [
        "//proto:host",
        "//proto:service",
        "//server/channel",
        "//server/scheduler",
    ],
)

cc_binary(
    name = "benchmark",
    testonly = True,
    srcs = ["benchmark.cc"],
    copts = ["-O0"],
    tags = ["manual"],
    deps = [
        ":testing",
        "//server",
        "@conda//:httplib",
    ],
)
