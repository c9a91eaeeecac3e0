load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:folder.bzl", "cc_folder")

# The client only waits for the service, so optimizing it would only slow the build.
cc_folder(
    name = "cli",
    apart = ["main.cc"],
    copts = ["-O0"],
    test_deps = [
        "//base/testing",
        "//server/testing",
    ],
    deps = [
        "//postgres/patch",
        "//postgres/scripts",
        "//postgres/source",
        "//proto:host",
        "//report",
        "//server/channel",
        "@conda//:cli11",
        "@conda//:libpq",
        "@conda//:toml++",
    ],
)

cc_binary(
    name = "pgresidue",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":cli",
        "//server",
    ],
)
