load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["for_all.h"],
    visibility = ["//visibility:public"],
    deps = [
        "@conda//:gtest_main",
        "@conda//:rapidcheck",
    ],
)
