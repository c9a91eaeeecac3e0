load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "verdict",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:engine_users"],
    deps = [
        "//proto:job",
        "@conda//:absl",
    ],
)

cc_test(
    name = "verdict_test",
    srcs = ["verdict_test.cc"],
    deps = [
        ":verdict",
        "@conda//:gtest_main",
    ],
)
