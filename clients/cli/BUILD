load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:folder.bzl", "cc_folder")

# The client only waits for the service, so optimizing it would only slow the build.
cc_folder(
    name = "cli",
    also_for = ["server/testing"],
    apart = ["main.cc"],
    copts = ["-O0"],
    test_deps = ["//server/testing"],
    deps = [
        "//postgres/patch",
        "//postgres/scripts",
        "//postgres/source",
        "//proto:host",
        "//report",
        "@conda//:cli11",
        "@conda//:grpc++",
        "@conda//:libpq",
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
