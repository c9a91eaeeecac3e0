load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:folder.bzl", "cc_folder")

cc_library(
    name = "shipped",
    hdrs = ["shipped.h"],
    visibility = ["//profiles:__pkg__"],
    deps = ["//base"],
)

cc_folder(
    name = "build",
    copts = ["-O0"],
    test_deps = ["//postgres/testing"],
    deps = [
        "//postgres/patch",
        "//proto:target",
        "@conda//:re2",
    ],
)
