load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "shrink",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:engine"],
    deps = [
        "//base",
        "//verifier/check",
        "//verifier/execute",
        "//verifier/model",
        "//verifier/steps",
        "//verifier/trial",
    ],
)

cc_test(
    name = "shrink_test",
    srcs = ["shrink_test.cc"],
    deps = [
        ":shrink",
        "@conda//:gtest_main",
    ],
)
